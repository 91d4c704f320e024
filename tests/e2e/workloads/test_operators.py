"""Groups, policies and operators as they really are. One rollout moves them all."""

import itertools
import time
from contextlib import suppress

import pytest

from lab import admission
from lab.findings import finding, findings, plan_line
from lab.kube import is_ready, path_of
from lab.reconciler import reconciling
from lab.scenario import Scenario, lab_for_module
from lab.timeline import NEVER
from lab.workloads import bare_pod, budget, daemon_set, deployment, owned_by, service, stateful_set

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("operators")]

HOSTNAME = "kubernetes.io/hostname"
NEVER_RESTARTS = {"restartPolicy": "Never"}
# Longer than the run's patience with a blocker that nothing will lift.
CLOSED_SECONDS = 35


def selecting(item, **labels):
    selector = labels if item["kind"] == "Service" else {"matchLabels": labels}
    return item | {"spec": item["spec"] | {"selector": selector}}


def is_cordoned(cluster, node):
    return cluster.kube.get("Node", node)["spec"].get("unschedulable", False)


class Brokers:
    """Every member fails its probe while one is missing."""

    def __init__(self, scenario):
        self.pods = scenario.cluster.pods
        self.lapses = 0
        scenario.cluster.deploy(stateful_set("broker", 3, {"podManagementPolicy": "Parallel"}, ready_after=4))

    def __call__(self):
        members = [run for run in self.pods.history if run.workload == "broker" and not run.terminating]
        whole = sum(run.ready_at is not None for run in members) == 3
        for run in members:
            if run.ready_at is not None and run.listening != whole:
                self.lapses += not whole
                with suppress(ValueError):  # it has just gone
                    self.pods.set_ready(run.pod["metadata"]["name"], whole)


class VirtualMachine:
    """Its webhook refuses each eviction, and takes a real one as the sign to migrate."""

    def __init__(self, scenario):
        self.cluster = scenario.cluster
        self.asked_at = NEVER
        launcher = bare_pod("launcher", pod_spec=NEVER_RESTARTS)
        self.cluster.deploy(owned_by(scenario.operator_resource("vm"), launcher))
        only_its_own = [{"name": "launcher", "expression": "request.name == 'launcher'"}]
        admission.Webhook(self.cluster, "virt", "pods/eviction", self.judge, matchConditions=only_its_own)

    def judge(self, request):
        if not request["dryRun"] and not request["object"].get("deleteOptions", {}).get("dryRun"):
            self.asked_at = min(self.asked_at, time.monotonic())
        return "the virtual machine migrates first"

    def __call__(self):
        if time.monotonic() > self.asked_at + 2:
            self.cluster.pods.complete("launcher")


class DiskManager:
    """Deletes its ownerless budget some time after the cordon, once the data is elsewhere."""

    def __init__(self, scenario):
        self.cluster, self.node = scenario.cluster, scenario.old_nodes[0]
        self.cordoned_at = self.safe_at = NEVER
        manager = bare_pod("manager", pod_spec=NEVER_RESTARTS | {"nodeName": self.node})
        owner = scenario.operator_resource("disks")
        self.cluster.deploy(owned_by(owner, manager), budget("manager", min_available=1))

    def __call__(self):
        if is_cordoned(self.cluster, self.node):
            self.cordoned_at = min(self.cordoned_at, time.monotonic())
        if self.safe_at == NEVER and time.monotonic() > self.cordoned_at + 10:
            self.safe_at = time.monotonic()
            self.cluster.kube.delete("PodDisruptionBudget", "manager")


class Postgres:
    """An ownerless budget holds the primary, whose role moves to a member on an open node."""

    def __init__(self, scenario):
        self.cluster = scenario.cluster
        self.switched_at = NEVER
        self.primary, self.replica = "pg-1", "pg-0"
        self.cluster.deploy(stateful_set("pg", 2))
        self.give_role(self.primary, "primary")
        self.cluster.deploy(selecting(budget("pg", min_available=1), app="pg", role="primary"))

    def give_role(self, pod, role):
        self.cluster.kube.patch("Pod", pod, {"metadata": {"labels": {"role": role}}})

    def __call__(self):
        replica = self.cluster.kube.get("Pod", self.replica)
        is_fit = is_ready(replica) and not is_cordoned(self.cluster, replica["spec"]["nodeName"])
        primary_leaves = is_cordoned(self.cluster, self.cluster.placement("pg").get(self.primary) or "none")
        # Between two cordons it may pick a node that leaves too, and then has to switch again.
        if is_fit and primary_leaves:
            self.switched_at = time.monotonic()
            self.primary, self.replica = self.replica, self.primary
            self.give_role(self.primary, "primary")
            self.give_role(self.replica, "replica")


class Monitors:
    """Closes its ownerless budget for a while after an eviction."""

    def __init__(self, scenario):
        self.cluster = scenario.cluster
        self.closed_at = self.opened_at = NEVER
        self.cluster.deploy(stateful_set("mon", 2, ready_after=3), budget("mon", max_unavailable=1))

    def allow(self, count):
        self.cluster.kube.patch("PodDisruptionBudget", "mon", {"spec": {"maxUnavailable": count}})
        return time.monotonic()

    def __call__(self):
        evicted = any(run.workload == "mon" and run.terminating for run in self.cluster.pods.history)
        if evicted and self.closed_at == NEVER:
            self.closed_at = self.allow(0)
        if self.opened_at == NEVER and time.monotonic() > self.closed_at + CLOSED_SECONDS:
            self.opened_at = self.allow(1)


def deploy_the_rest(scenario):
    cluster = scenario.cluster
    cluster.nodes.add("stays")
    cluster.wait_for_nodes(["stays"])
    cluster.kube.patch("Node", "stays", {"spec": {"taints": [{"key": "other", "effect": "NoSchedule"}]}})
    nowhere = {"nodeSelector": {"has": "nothing"}}
    follower = {"labelSelector": {"matchLabels": {"app": "leader"}}, "topologyKey": HOSTNAME}
    beside_leader = {
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [follower]}}
    }
    cluster.deploy(
        *(deployment("twin", 2), daemon_set("twin", pod_spec=nowhere), service("twin")),
        *(stateful_set(f"shard-{n}", labels={"group": "shards"}, ready_after=3) for n in "ab"),
        selecting(budget("shards", max_unavailable=1), group="shards"),
        *(stateful_set(f"replica-{n}", labels={"group": "replicas"}, ready_after=3) for n in "ab"),
        selecting(service("replicas"), group="replicas"),
        *(deployment("mutated", 2), service("mutated")),
        *(deployment("flink"), service("flink")),
        *(stateful_set("leader"), deployment("follower", pod_spec=beside_leader)),
        owned_by(
            scenario.operator_resource("ci"),
            bare_pod("runner", pod_spec=NEVER_RESTARTS, container={"command": ["sleep", "60"]}),
        ),
    )
    ceph = scenario.operator_resource("ceph")
    cluster.deploy(
        owned_by(cluster.kube.get("Deployment", "flink"), bare_pod("task", pod_spec={"nodeName": "stays"})),
        *(
            owned_by(
                ceph,
                deployment(
                    f"crash-{index}", labels={"node": node}, pod_spec={"nodeSelector": {HOSTNAME: node}}
                ),
            )
            for index, node in enumerate(scenario.old_nodes)
        ),
    )
    admission.Webhook(cluster, "gatekeeper", "pods/eviction", lambda _: None)
    admission.PullPolicyMutator(cluster, "mutated")
    pod = path_of("Pod", next(iter(cluster.placement("mutated"))))
    admission.wait_until_refused(cluster, "PATCH", pod, {"metadata": {"labels": {"a": "b"}}})


@pytest.fixture(scope="module")
def done(planes, tmp_path_factory):
    with lab_for_module(planes, tmp_path_factory) as lab:
        scenario = Scenario(lab)
        kinds = (Brokers, VirtualMachine, DiskManager, Postgres, Monitors)
        scenario.operators = {kind: kind(scenario) for kind in kinds}
        deploy_the_rest(scenario)
        scenario.stack.edit(
            triggers={"image": "2"}, rollout={"overrides": [{"workload": "leader", "allowGap": True}]}
        )
        scenario.preview = scenario.stack.preview().output
        with reconciling(*scenario.operators.values()):
            scenario.replace()
        return scenario


def assert_one_at_a_time(done, *workloads):
    old = sorted(
        (pod for name in workloads for pod in done.timeline.old(name)), key=lambda pod: pod.told_to_stop
    )
    new = sorted(pod.ready for name in workloads for pod in done.timeline.new(name))
    stories = "\n".join(map(done.timeline.story, workloads))
    assert len(old) == len(new) > 1, stories
    assert all(ready < pod.told_to_stop for ready, pod in zip(new, old[1:], strict=False)), stories


def test_the_rollout_finishes(done):
    done.assert_replaced()


def test_a_pod_that_a_daemon_set_would_adopt_is_not_detached(done):
    assert "DaemonSet twin would adopt" in plan_line(done.preview, "default/twin")
    done.assert_evicted_one_at_a_time("twin")
    assert not done.seen.failed["twin"]


def test_members_that_lapse_while_a_peer_moves_are_not_taken_too(done):
    assert done.operators[Brokers].lapses >= 2
    assert_one_at_a_time(done, "broker")


@pytest.mark.parametrize("group", ["shard", "replica"], ids=["budget", "Service"])
def test_pods_of_two_owners_move_one_at_a_time_if_they_share_a(done, group):
    assert_one_at_a_time(done, f"{group}-a", f"{group}-b")
    assert not findings(done.preview, f"default/{group}-a")
    assert not done.seen.failed["replicas"]


def test_a_pod_that_never_ends_is_asked_to_go_where_a_webhook_guards_it(done):
    assert "migrates first" in finding(done.preview, "default/vm", "eviction-guarded")
    assert done.operators[VirtualMachine].asked_at < NEVER
    assert not done.timeline.old("launcher")[0].evicted


def test_a_busy_runner_is_not_evicted_though_a_webhook_would_allow_it(done):
    (runner,) = done.timeline.old("runner")
    assert not runner.evicted
    assert runner.pod["status"]["phase"] == "Succeeded"


def test_a_webhook_that_allows_everything_guards_nothing(done):
    assert "guarded" not in plan_line(done.preview, "default/leader")


def test_pods_whose_labels_cannot_be_changed_are_evicted_one_at_a_time(done):
    assert "may not change fields" in plan_line(done.preview, "default/mutated")
    done.assert_evicted_one_at_a_time("mutated")
    assert not done.seen.failed["mutated"]


def test_a_storage_pod_is_evicted_once_its_ownerless_budget_has_gone(done):
    (manager,) = done.timeline.old("manager")
    assert manager.evicted
    assert done.operators[DiskManager].safe_at < manager.told_to_stop
    assert "forceDelete" not in done.preview + done.run.output


def test_a_primary_under_an_ownerless_budget_goes_after_its_switchover(done):
    postgres = done.operators[Postgres]
    last = max(done.timeline.old("pg"), key=lambda pod: pod.told_to_stop)
    assert last.name == postgres.replica
    assert postgres.switched_at < last.told_to_stop < NEVER


def test_a_budget_that_closes_for_a_while_is_waited_for(done):
    assert (
        done.operators[Monitors].closed_at + CLOSED_SECONDS
        < done.timeline.old("mon")[-1].told_to_stop
        < NEVER
    )


def test_a_pod_that_names_a_deployment_as_its_controller_is_no_replica(done):
    done.assert_surged("flink")


def test_a_deployment_for_each_node_goes_last_with_its_node(done):
    for index, node in enumerate(done.old_nodes):
        (own,) = done.timeline.old(f"crash-{index}")
        others = itertools.chain(*map(done.timeline.old, ("broker", "mon", "twin", "mutated")))
        assert all(pod.gone < own.told_to_stop for pod in others if pod.node == node)


def test_a_pod_that_follows_another_moves_after_it(done):
    done.assert_surged("follower")
    assert done.timeline.new("follower")[0].node == done.timeline.new("leader")[0].node


def test_members_that_fail_their_probes_at_the_start_move_one_at_a_time(lab):
    scenario = Scenario(lab)
    scenario.cluster.deploy(stateful_set("db", 3, {"podManagementPolicy": "Parallel"}, ready_after=4))
    for pod in scenario.cluster.placement("db"):
        scenario.cluster.pods.set_ready(pod, False)

    scenario.replace()

    scenario.assert_replaced()
    assert_one_at_a_time(scenario, "db")
