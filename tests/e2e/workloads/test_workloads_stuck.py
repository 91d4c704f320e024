"""Workloads that cannot move after all: the run stops or rolls back, and names them."""

import pytest

from lab.harness import Lab
from lab.machine import PodFault
from lab.scenario import Scenario
from lab.timeline import NEVER
from lab.workloads import bare_pod, budget, deployment, owned_by, service, spread

pytestmark = pytest.mark.slow

HOSTNAME = "kubernetes.io/hostname"


@pytest.fixture
def scenario(lab: Lab) -> Scenario:
    return Scenario(lab)


def assert_untouched(scenario: Scenario, workload: str) -> None:
    scenario.assert_old_pool_kept()
    assert {pod.told_to_stop for pod in scenario.timeline.old(workload)} == {NEVER}
    assert not [left for left in scenario.leftovers if left.startswith("pod ")]


def assert_rolled_back(scenario: Scenario, workload: str) -> None:
    assert_untouched(scenario, workload)
    assert scenario.pools == [scenario.old_pool]
    assert not scenario.leftovers
    scenario.seen.assert_no_failed_request()
    assert all(pod.told_to_stop < NEVER for pod in scenario.timeline.new(workload))


def test_a_budget_that_holds_broken_pods_stops_the_run_with_the_cure(scenario: Scenario) -> None:
    cluster = scenario.cluster
    cluster.deploy(deployment("crashing", 2), budget("crashing", max_unavailable=1))
    for pod in cluster.placement("crashing"):
        cluster.pods.set_ready(pod, False)

    scenario.replace(rollout={"timeout": "25s"})

    assert_untouched(scenario, "crashing")
    assert "unhealthyPodEvictionPolicy: AlwaysAllow" in scenario.run.output.rpartition("no progress")[2]


def test_a_storage_operators_budget_is_never_bypassed(scenario: Scenario) -> None:
    operator = scenario.operator_resource("storage")
    manager = bare_pod("manager", pod_spec={"nodeSelector": {HOSTNAME: scenario.old_nodes[0]}})
    guard = budget("manager", min_available=1, name="last-replica")
    scenario.cluster.deploy(owned_by(operator, manager), owned_by(operator, guard))

    scenario.replace(rollout={"timeout": "25s"})

    assert_untouched(scenario, "manager")
    assert len(scenario.pools) == 2
    assert "last-replica" in scenario.run.output.rpartition("no progress")[2]


def test_an_idle_runner_stops_the_run_at_the_deadline(scenario: Scenario) -> None:
    runner = bare_pod("runner", annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
    scenario.cluster.deploy(owned_by(scenario.operator_resource("runners"), runner))
    scenario.cluster.deploy(budget("runner", max_unavailable=1))

    scenario.replace(rollout={"timeout": "25s"})

    assert_untouched(scenario, "runner")
    assert "default/runner to end" in scenario.run.output.rpartition("no progress")[2]


def test_a_second_budget_that_appears_mid_move_is_named_and_the_pod_given_back(scenario: Scenario) -> None:
    cluster = scenario.cluster
    cluster.deploy(deployment("web", 2), budget("web", max_unavailable=1, name="first"), service("web"))
    cluster.nodes.new_machines.pod_faults = [PodFault("web", stuck="ContainerCreating")]

    with scenario.replacing():
        scenario.wait_until_detached("web")
        cluster.deploy(budget("web", max_unavailable=1, name="second"))
        cluster.nodes.fix()

    scenario.assert_old_pool_kept()
    scenario.seen.assert_no_failed_request()
    assert "default/first and default/second" in scenario.run.output
    assert not [left for left in scenario.leftovers if left.startswith("pod ")]


def test_a_pod_that_waits_for_its_predecessors_lock_is_not_guessed_at(scenario: Scenario) -> None:
    scenario.cluster.deploy(deployment("leader"), service("leader"))
    scenario.cluster.nodes.new_machines.pod_faults = [PodFault("leader", extra_delay=3600)]

    scenario.replace(rollout={"readyTimeout": "20s"})

    assert_rolled_back(scenario, "leader")
    assert "move: evict" in scenario.run.output


def test_an_image_that_cannot_be_pulled_rolls_back_and_restores_hidden_labels(scenario: Scenario) -> None:
    cluster = scenario.cluster
    cluster.deploy(deployment("cached"), service("cached"))
    cluster.deploy(deployment("spread", 4, pod_spec=spread("spread", HOSTNAME)))
    cluster.nodes.new_machines.pod_faults = [PodFault("cached", stuck="ImagePullBackOff")]

    scenario.replace(rollout={"readyTimeout": "60s"})

    assert_rolled_back(scenario, "cached")
    assert "ImagePullBackOff" in scenario.run.output
    assert "spread" not in scenario.seen.shortfall
    hidden = (
        scenario.timeline.first(n, lambda node: HOSTNAME not in node["metadata"]["labels"])
        for n in scenario.old_nodes
    )
    assert min(hidden) < NEVER
