import pytest

from lab.managed.site import CLOUDS, site_of


@pytest.fixture(params=CLOUDS)
def managed(request, lab):
    """Each managed cloud in turn. Wherever the real one is unconfirmed, it differs from the contract's."""
    with site_of(lab, request.param) as site:
        site.cloud.contrary = True
        yield site


@pytest.fixture
def aks(lab):
    with site_of(lab, "aks") as site:
        yield site


@pytest.fixture
def gke(lab):
    with site_of(lab, "gke") as site:
        yield site


@pytest.fixture
def scaleway(lab):
    with site_of(lab, "scaleway") as site:
        yield site
