"""The vendors' clients also call addresses that cannot be set, so they run with loopback alone."""

from contextlib import closing

import pytest

from lab.daemon import require_own_network
from lab.harness import ControlPlanes, Lab


@pytest.fixture(scope="session")
def planes(tmp_path_factory):
    require_own_network("make test-vendors")
    with closing(ControlPlanes(tmp_path_factory.mktemp("planes"), heartbeat_seconds=2)) as planes:
        yield planes


@pytest.fixture
def lab(planes, tmp_path):
    with closing(Lab(planes, tmp_path)) as lab:
        yield lab
    for run in lab.runs():  # pytest shows this for a failed test only
        print("$", *run.command, f"\n{run.output}")
    assert not lab.problems()
