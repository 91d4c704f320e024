"""Bad new machines never cost a request: the pods go back, and the error says why."""

import pytest

from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.loop import wait_until
from lab.machine import Behaviour, PodFault
from lab.scene import ROLL_BACK, Scene, error_of


def test_a_restart_in_the_soak_rolls_back_and_keeps_the_users_cordon(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    kube, cordoned = scene.cluster.kube, old.nodes[0]
    kube.patch("Node", cordoned, {"spec": {"unschedulable": True}})
    # A workload with no Service, since the crash itself would fail requests.
    scene.cluster.deploy(workloads.deployment("worker"))
    scene.cluster.nodes.new_machines.pod_faults = [PodFault("worker", crash_after=8)]
    scene.ask_for("large", rollout={"soak": "90s"})

    with scene.cluster.witness() as seen:
        run = scene.stack.up(ok=False)

    seen.assert_no_failed_request()
    assert seen.shortfall.keys() <= {"worker"}
    error_of(run, "Rolled back", "default/worker-", "OOMKilled")
    assert scene.cluster.leftovers() == [f"node {cordoned} is cordoned"]
    kube.patch("Node", cordoned, {"spec": {"unschedulable": False}})
    assert scene.settled() is old
    assert scene.record()["history"][-1]["outcome"] == "RolledBack"


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["blueGreen", "rolling"])
def test_nodes_that_never_join_are_removed(lab: Lab, sks: SksCluster, strategy: str) -> None:
    scene = Scene(lab, sks, rollout={"strategy": strategy})
    old = scene.deploy()
    nodes, placement = old.nodes, scene.cluster.placement()
    scene.cluster.nodes.new_machines = Behaviour(joins=False)
    scene.ask_for("large", rollout={"readyTimeout": "3s"})

    with scene.serving():
        error_of(scene.stack.up(ok=False), "Rolled back", "to join the cluster")
        assert scene.settled() is old
        scene.ask_for("medium", rollout={"readyTimeout": "60s"})
        scene.stack.up()

    assert scene.settled() is old
    assert (old.nodes, scene.cluster.placement()) == (nodes, placement)


@pytest.mark.slow
def test_an_unready_replacement_rolls_back_and_the_next_run_tries_again(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    single = scene.cluster.placement("single")
    scene.cluster.nodes.new_machines.pod_faults = [PodFault("single", stuck="ImagePullBackOff")]
    scene.ask_for("large", rollout={"readyTimeout": "15s"})

    with scene.serving():
        error_of(scene.stack.up(ok=False), "Rolled back", "default/single-", "ImagePullBackOff")
        assert scene.settled() is old
        assert scene.cluster.placement("single") == single
        scene.cluster.nodes.new_machines = Behaviour()
        scene.stack.up()

    scene.settled("large")


@pytest.mark.slow
def test_pause_keeps_both_pools_until_the_config_is_put_back(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"onFailure": "pause"})
    old = scene.deploy()
    scene.cluster.nodes.new_machines.pod_faults = [PodFault("single", stuck="CreateContainerError")]
    scene.ask_for("large", rollout={"readyTimeout": "15s"})

    with scene.serving():
        error_of(scene.stack.up(ok=False), "default/single-", "CreateContainerError", "are kept")
        assert [len(pool.nodes) for pool in sks.pools] == [2, 2]
        assert not scene.detached()
        scene.ask_for("medium", rollout={"readyTimeout": "60s"})
        scene.stack.up()

    assert scene.settled() is old


@pytest.mark.slow
def test_workloads_that_were_broken_beforehand_trigger_nothing(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"soak": "4s"})
    faults = [PodFault("stuck", stuck="ImagePullBackOff"), PodFault("crashing", crash_after=0.5)]
    scene.cluster.nodes.new_machines.pod_faults = faults
    scene.stack.up()
    scene.cluster.deploy(workloads.deployment("stuck"), workloads.deployment("crashing"), wait=False)
    scene.cluster.deploy(*workloads.small())

    def has_crashed_twice() -> bool:
        (pod,) = scene.cluster.kube.list("Pod", "app=crashing")
        return any(status["restartCount"] >= 2 for status in pod["status"].get("containerStatuses", []))

    wait_until(has_crashed_twice, "a crash loop that shows")
    scene.ask_for("large")

    with scene.cluster.witness() as seen:
        scene.stack.up()

    seen.assert_no_failed_request()
    assert seen.shortfall.keys() <= {"crashing"}
    scene.settled("large")


@pytest.mark.slow
def test_a_killed_rollback_is_finished_by_the_old_config(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.cluster.nodes.new_machines.pod_faults = [PodFault("single", stuck="ImagePullBackOff")]
    scene.ask_for("large", rollout={"readyTimeout": "15s"})

    with scene.serving():
        scene.kill("both", ROLL_BACK)
        scene.shorten_leases()
        assert len(sks.pools) == 2
        scene.ask_for("medium", rollout={"readyTimeout": "60s"})
        scene.stack.up()

    assert scene.settled() is old
    assert scene.pools_made() == 2
