"""The soak blames the new nodes for what they changed, and for nothing else."""

import itertools
import time

import pytest

from lab import scene as steps
from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.loop import wait_until
from lab.machine import PodFault
from lab.nodes import KUBELET_HEARTBEAT_SECONDS
from lab.scene import Scene, error_of

pytestmark = pytest.mark.slow

SURGE_ALL = {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}}


def test_a_new_machine_that_dies_in_the_soak_keeps_the_old_pool(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"soak": "3s", "timeout": "4m"})
    scene.cluster.nodes.heartbeat_seconds = KUBELET_HEARTBEAT_SECONDS
    old = scene.deploy()
    scene.ask_for("large")
    died = []

    def kill_a_machine() -> None:
        died.extend(scene.cluster.placement("single").values())
        scene.cluster.nodes.stop(died[0], remove_node=False)

    scene.at(steps.SOAK, lambda _: kill_a_machine())
    run = scene.stack.up(ok=False)

    error_of(run, "Rolled back", died[0])
    assert scene.settled() is old


def test_one_restart_of_one_pod_in_forty_only_starts_the_soak_over(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"soak": "5s"})
    scene.deploy(workloads.deployment("many", 40, SURGE_ALL, cpu="10m", memory="16Mi"))
    scene.ask_for("large")
    scene.at(steps.SOAK, lambda _: scene.cluster.pods.crash(min(scene.cluster.placement("many"))))

    run = scene.stack.up()

    scene.settled("large")
    assert f"The soak starts over, since default/{min(scene.cluster.placement('many'))}" in run.output


def test_restarts_across_a_workload_roll_back(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"soak": "5s"})
    old = scene.deploy(workloads.deployment("web", 4, SURGE_ALL))
    scene.ask_for("large")
    scene.at(steps.SOAK, lambda _: list(map(scene.cluster.pods.crash, scene.cluster.placement("web"))))

    error_of(scene.stack.up(ok=False), "Rolled back", "pods of default/web restarted")

    assert scene.settled() is old


def test_a_pod_that_restarted_as_often_before_passes(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"soak": "20s"})
    scene.cluster.nodes.new_machines.pod_faults = [PodFault("flaky", crash_after=8)]
    scene.deploy(workloads.deployment("flaky"))
    (before,) = scene.cluster.pods.history
    wait_until(lambda: before.restarts and before.listening, "a restart")
    scene.ask_for("large")

    scene.stack.up()

    assert scene.settled("large")
    assert scene.cluster.pods.history[-1].restarts >= 2


def test_ignore_health_lets_a_crashing_workload_pass(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"soak": "10s"})
    scene.deploy(workloads.deployment("worker"))
    scene.cluster.nodes.new_machines.pod_faults = [PodFault("worker", crash_after=2)]
    scene.ask_for("large", rollout={"overrides": [{"workload": "worker", "ignoreHealth": True}]})

    scene.stack.up()

    assert scene.settled("large")
    assert scene.cluster.pods.history[-1].restarts >= 2


@pytest.mark.parametrize(("churn", "period"), [("scaling", 5), ("deploys", 20)])
def test_scaling_and_deploys_do_not_hold_the_soak_up(
    lab: Lab, sks: SksCluster, churn: str, period: int
) -> None:
    scene = Scene(lab, sks, rollout={"soak": "25s", "timeout": "40s"})
    scene.deploy(workloads.deployment("web", 3, {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}))
    scene.ask_for("large")
    run = scene.stack.start_up()
    run.wait_for_output("Soaking")

    for turn in itertools.takewhile(lambda _: run.code is None, range(150 // period)):
        scaled = {"replicas": 1 + 2 * (turn % 2)}
        deployed = {"template": {"metadata": {"annotations": {"turn": str(turn)}}}}
        scene.cluster.kube.patch("Deployment", "web", {"spec": scaled if churn == "scaling" else deployed})
        time.sleep(period)

    assert run.code == 0, run.output
    assert "starts over" not in run.output
    scene.settled("large")
