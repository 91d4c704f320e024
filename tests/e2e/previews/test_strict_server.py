"""An API server with an admission plugin and a feature that the lab's usual one lacks."""

import pytest

from lab import workloads
from lab.kube import path_of
from lab.loop import wait_until
from lab.paths import EXAMPLES
from lab.plans import checked
from lab.scenario import Scenario

pytestmark = pytest.mark.slow

FLAGS = (
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement --feature-gates=DRAExtendedResource=true"
)


@pytest.fixture
def scenario(lab):
    scenario = Scenario(lab)
    plane = scenario.cluster.plane
    plane.stop_api_server()
    plane.start_api_server(FLAGS)
    yield scenario
    plane.restart_api_server()


def test_the_example_role_surges_where_owner_references_need_a_permission(scenario):
    cluster = scenario.cluster
    assert cluster.kubectl("apply", "-f", str(EXAMPLES / "rbac" / "rollout.yaml")).returncode == 0
    cluster.deploy(*workloads.small())

    scenario.stack.edit(triggers={"image": "2"}, exoscale={"kubeconfigGroups": ["safenodepool"]})
    assert "3 by surge" in scenario.stack.preview().output

    scenario.replace()

    scenario.assert_replaced()
    scenario.assert_surged("single")


def test_a_resource_that_a_device_class_provides_is_no_misfit(lab, scenario):
    cluster = scenario.cluster
    gpu = {"resources": {"limits": {"example.test/gpu": "1"}}}
    cluster.deploy(workloads.stateful_set("trainer", container=gpu), wait=False)
    wait_until(lambda: cluster.placement("trainer"), "its pod")
    binding = {"metadata": {"name": "trainer-0"}, "target": {"kind": "Node", "name": scenario.old_nodes[0]}}
    cluster.kube.call("POST", path_of("Pod", "trainer-0") + "/binding", binding)
    cluster.wait_until_whole()

    def codes():
        return {found["code"] for found in checked(lab, cluster)["findings"]}

    assert "no-fit" in codes()
    spec = {"extendedResourceName": "example.test/gpu"}
    cluster.kube.create({"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": spec})
    assert "no-fit" not in codes()
