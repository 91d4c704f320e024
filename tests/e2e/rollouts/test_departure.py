"""What must hold before a machine goes."""

import pytest

from lab.faults import Match
from lab.harness import ControlPlanes, Lab
from lab.loop import Json, wait_until
from lab.scenario import Scenario, lab_for_module
from lab.storage import Attacher, disk, mounting
from lab.timeline import NEVER
from lab.workloads import bare_pod, deployment, service, stateful_set

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("departure")]

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
SHIELD = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
DEREGISTER_SECONDS = 4


def is_excluded(node: Json) -> bool:
    return EXCLUDED in node["metadata"]["labels"]


def is_shielded(node: Json) -> bool:
    return bool(node["metadata"].get("annotations", {}).get(SHIELD) == "true")


class Departure(Scenario):
    attacher: Attacher
    final_nodes: list[Json]


@pytest.fixture(scope="module")
def left(planes: ControlPlanes, tmp_path_factory: pytest.TempPathFactory) -> Departure:
    with lab_for_module(planes, tmp_path_factory) as lab:
        scenario = Departure(lab)
        cluster = scenario.cluster
        # The lab's kubelets do not wait for a volume, so only the provider's own wait outlasts this.
        scenario.attacher = Attacher(cluster, detach_seconds=20)
        cluster.deploy(*disk("data"), stateful_set("db", pod_spec=mounting("data")))
        wait_until(lambda: any(n["status"].get("volumesAttached") for n in cluster.live_nodes()), "the disk")
        ingress = deployment("ingress", 2, stop_after=DEREGISTER_SECONDS)
        cluster.deploy(ingress, service("ingress", traffic_policy="Local"))
        overrides = [{"workload": "db", "allowGap": True}]
        scenario.replace(rollout={"deregisterDelay": f"{DEREGISTER_SECONDS}s", "overrides": overrides})
        scenario.final_nodes = cluster.live_nodes()
        return scenario


def test_a_machine_stays_until_its_volumes_are_detached(left: Departure) -> None:
    left.assert_replaced()
    (pod,) = left.timeline.old("db")
    assert left.attacher.detached_at["data", pod.node] < left.timeline.stopped(pod.node)


def test_a_node_leaves_external_balancers_before_its_machine_goes(left: Departure) -> None:
    for node in left.old_nodes:
        assert left.timeline.first(node, is_excluded) + DEREGISTER_SECONDS <= left.timeline.stopped(node)
    assert {left.timeline.first(node, is_excluded) for node in left.new_nodes} == {NEVER}


def test_no_node_is_excluded_while_local_traffic_needs_it(left: Departure) -> None:
    left.assert_surged("ingress")
    excluded = min(left.timeline.first(node, is_excluded) for node in left.old_nodes)
    assert max(pod.ready for pod in left.timeline.new("ingress")) < excluded


def test_the_autoscaler_cannot_take_the_new_nodes_until_the_end(left: Departure) -> None:
    cordoned = min(
        left.timeline.first(n, lambda node: node["spec"].get("unschedulable")) for n in left.old_nodes
    )
    assert max(left.timeline.first(node, is_shielded) for node in left.new_nodes) < cordoned
    assert not any(map(is_shielded, left.final_nodes))


def test_a_pod_that_the_watch_missed_keeps_its_machine(lab: Lab) -> None:
    scenario = Scenario(lab)
    cluster = scenario.cluster
    cluster.deploy(deployment("web"), service("web", traffic_policy="Cluster"))
    late = bare_pod("late", pod_spec={"nodeName": scenario.old_nodes[0], "restartPolicy": "Never"})

    def slip_in() -> None:
        assert cluster.faults.break_watches("stall", "/pods")
        cluster.deploy(late)

    # The exclusion is the last write before the machines go.
    excluding = cluster.faults.on(Match("PATCH", "/nodes/", EXCLUDED), slip_in)
    with scenario.replacing():
        excluding.wait()
        scenario.wait_for("the pod is found", lambda: "default/late to end" in scenario.run.output)
        cluster.pods.complete("late")
        cluster.faults.break_watches("close", "/pods")

    scenario.assert_replaced()
    (pod,) = scenario.timeline.pods("late")
    assert pod.pod["status"]["phase"] == "Succeeded"
