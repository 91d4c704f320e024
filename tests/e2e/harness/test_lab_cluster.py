"""The simulated kubelets, and the reset between tests."""

from contextlib import closing

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.harness import ControlPlanes
from lab.kube import STRATEGIC, is_ready, path_of
from lab.loop import Json, wait_until
from lab.machine import Behaviour, PodFault


def container_of(cluster: Cluster, app: str) -> Json:
    pods = cluster.kube.list("Pod", f"app={app}")
    return dict(pods[0]["status"].get("containerStatuses", [{}])[0]) if pods else {}


def test_a_reset_leaves_nothing_of_the_last_test(planes: ControlPlanes) -> None:
    plane = planes.take()
    for _ in range(2):
        with closing(Cluster(plane)) as cluster:
            for kind in ("Node", "Pod", "Deployment", "ReplicaSet"):
                assert cluster.kube.list(kind) == []
            cluster.nodes.add("node")
            cluster.deploy(workloads.deployment("web", 2, namespace="shop"))
            assert cluster.pods.starts() == {"shop/web": 2}
        plane.reset()
    planes.give_back(plane)


def test_a_job_completes(cluster: Cluster) -> None:
    cluster.nodes.add("node")
    cluster.deploy(workloads.job("report", 1, ready_after=0))
    assert wait_until(lambda: cluster.kube.get("Job", "report")["status"].get("succeeded"), "the Job") == 1


def test_a_readiness_gate_holds_a_pod_back(cluster: Cluster) -> None:
    cluster.nodes.add("node")
    gates = {"readinessGates": [{"conditionType": "example.test/registered"}]}
    pod = workloads.bare_pod("gated", ready_after=0, pod_spec=gates)
    cluster.deploy(pod, wait=False)
    wait_until(lambda: container_of(cluster, "gated").get("ready"), "the container")
    assert not is_ready(cluster.kube.get("Pod", "gated"))

    status = {"status": {"conditions": [{"type": "example.test/registered", "status": "True"}]}}
    cluster.kube.call("PATCH", path_of("Pod", "gated") + "/status", status, STRATEGIC)
    cluster.wait_until_whole(pod, timeout=10)


def test_machines_can_fail_to_join_or_to_turn_ready(cluster: Cluster) -> None:
    for name, behaviour in (("absent", Behaviour(joins=False)), ("sick", Behaviour(turns_ready=False))):
        cluster.nodes.new_machines = behaviour
        cluster.nodes.add(name)
    nodes = wait_until(cluster.live_nodes, "a node")
    assert [(node["metadata"]["name"], is_ready(node)) for node in nodes] == [("sick", False)]


def test_pods_can_be_stuck_or_crash(cluster: Cluster) -> None:
    faults = [PodFault("stuck", stuck="ImagePullBackOff"), PodFault("hungry", crash_after=0.2)]
    cluster.nodes.new_machines.pod_faults = faults
    machine = cluster.nodes.add("node")
    stuck = workloads.deployment("stuck")
    cluster.deploy(stuck, workloads.deployment("hungry"), wait=False)

    wait_until(lambda: container_of(cluster, "hungry").get("restartCount"), "a restart")
    assert container_of(cluster, "hungry")["lastState"]["terminated"]["reason"] == "OOMKilled"
    assert container_of(cluster, "stuck")["state"] == {"waiting": {"reason": "ImagePullBackOff"}}
    machine.behaviour.pod_faults.clear()
    cluster.wait_until_whole(stuck)


def test_leftovers_name_cordons_marks_and_detached_pods(cluster: Cluster) -> None:
    cluster.nodes.add("node")
    cluster.deploy(workloads.deployment("web", annotations={"safenodepool/move": "surge"}))
    assert cluster.leftovers() == []

    (pod,) = cluster.placement()
    cluster.kube.patch("Pod", pod, {"metadata": {"labels": {"pod-template-hash": None}}})
    change = {"metadata": {"annotations": {"safenodepool/x": "1"}}, "spec": {"unschedulable": True}}
    cluster.kube.patch("Node", "node", change)
    assert cluster.leftovers() == [
        "node node has the mark safenodepool/x",
        "node node is cordoned",
        f"pod {pod} is detached",
    ]


@pytest.mark.slow
def test_kubelets_outlive_an_api_server_restart(cluster: Cluster) -> None:
    cluster.nodes.add("node")
    cluster.deploy(workloads.deployment("before"))
    cluster.plane.restart_api_server()
    cluster.deploy(workloads.deployment("after"))
    assert cluster.pods.starts() == {"before": 1, "after": 1}
