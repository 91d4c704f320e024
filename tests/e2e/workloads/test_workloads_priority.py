"""A replacement with a high priority must not get its room by preemption."""

import pytest

from lab.harness import Lab
from lab.loop import Json
from lab.scenario import Scenario
from lab.timeline import NEVER
from lab.workloads import deployment, service

pytestmark = pytest.mark.slow


def test_a_high_priority_pod_moves_first_where_room_is_tight(lab: Lab) -> None:
    scenario = Scenario(lab)
    high = {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000}
    # Of two nodes' 1900m, the small pods must share one. Left to spread, they leave the large one no room.
    scenario.cluster.deploy(high, deployment("large", cpu="1200m", pod_spec={"priorityClassName": "high"}))
    scenario.cluster.deploy(deployment("small-a", cpu="900m"), deployment("small-b", cpu="900m"))

    scenario.replace()

    scenario.assert_replaced()
    for workload in ("large", "small-a", "small-b"):
        scenario.assert_surged(workload)


def test_a_critical_pod_that_tolerates_everything_cannot_preempt_the_placeholder(lab: Lab) -> None:
    scenario = Scenario(lab, size=1)
    kube = scenario.cluster.kube
    spec = {
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {"licence": "valid"},
    }

    def license_(node: str) -> None:
        kube.patch("Node", node, {"metadata": {"labels": {"licence": "valid"}}})

    def refusals() -> list[Json]:
        pods = (pod.pod for pod in scenario.timeline.new("operator"))
        return [c for pod in pods for c in pod["status"].get("conditions", []) if c["type"] == "PodScheduled"]

    license_(scenario.old_nodes[0])
    scenario.cluster.deploy(deployment("operator", pod_spec=spec), service("operator"))

    # The new node gets the label late, so for a while only the placeholder stands between pod and node.
    with scenario.replacing():
        scenario.wait_for("the scheduler has judged the replacement", refusals)
        license_(scenario.sks.pools[-1].nodes[0])

    assert not [pod.name for pod in scenario.timeline.pods() if pod.disruption == "PreemptionByScheduler"]
    scenario.assert_replaced()
    scenario.assert_surged("operator")
    assert scenario.timeline.new("operator")[0].told_to_stop == NEVER
