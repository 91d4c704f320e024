"""A mistake gives one clear error, and changes nothing."""

import pytest

from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.loop import Json
from lab.pulumi import Stack, errors

NO_SUCH_CLUSTER = "c1000000-0000-4000-8000-000000000001"


def refusal(lab: Lab, stack: Stack) -> str:
    with lab.no_writes():
        run = stack.up(ok=False)
    assert stack.resources() == []
    found = errors(run)
    assert len(found) == 1, run.output
    return found[0]


@pytest.mark.parametrize(
    ("properties", "named"),
    [
        pytest.param({"exoscale": {"instanceType": "standard.enormous"}}, "standard.enormous", id="type"),
        pytest.param({"exoscale": {"clusterId": NO_SUCH_CLUSTER}}, NO_SUCH_CLUSTER, id="cluster"),
        pytest.param({"exoscale": {"diskSizes": 80}}, "diskSizes", id="misspelt"),
    ],
)
def test_the_error_names_the_mistake(lab: Lab, sks: SksCluster, properties: Json, named: str) -> None:
    assert named in refusal(lab, lab.stack(sks, **properties))


def test_wrong_credentials_name_their_source(lab: Lab, sks: SksCluster) -> None:
    stack = lab.stack(sks)
    stack.env["EXOSCALE_API_SECRET"] = "not-the-secret"
    assert "EXOSCALE_API_" in refusal(lab, stack)
    assert "not-the-secret" not in lab.runs()[-1].output


def test_a_version_that_yaml_turned_into_a_number_is_refused(lab: Lab, sks: SksCluster) -> None:
    dev = lab.example().stack("dev", clusterId=sks.id)
    settings = dev.project.directory / "Pulumi.dev.yaml"
    settings.write_text(settings.read_text().replace("v1.33", "1.30"))
    error = refusal(lab, dev)
    assert "version" in error
    assert "number" in error
