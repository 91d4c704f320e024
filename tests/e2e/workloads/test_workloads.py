"""How each kind of workload moves. One rollout moves them all, and each test looks at one."""

import pytest

from lab.admission import Webhook, in_namespace
from lab.harness import ControlPlanes
from lab.loop import Json
from lab.machine import PodFault
from lab.scenario import Scenario, lab_for_module
from lab.storage import Attacher, disk, mounting
from lab.timeline import NEVER
from lab.workloads import (
    bare_pod,
    budget,
    daemon_set,
    deployment,
    job,
    owned_by,
    service,
    spread,
    stateful_set,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("workloads")]

HOSTNAME = "kubernetes.io/hostname"
HOUR = 3600
OVERRIDES = [
    {"namespace": "default", "workload": "ask-first", "move": "surge"},
    {"namespace": "default", "workload": "StatefulSet/forced", "move": "forceDelete", "allowGap": True},
    {"namespace": "default", "workload": "scratch", "move": "evict", "allowGap": True},
    *({"workload": name, "allowGap": True} for name in ("with-disk", "leader", "kafka", "disposable")),
    {"namespace": "default", "workload": "endless", "allowGap": True},
    {"namespace": "default", "selector": "app=endless", "evictAfter": "3s"},
]


def surge_of(pods: int | str) -> Json:
    return {"strategy": {"rollingUpdate": {"maxSurge": pods, "maxUnavailable": 1}}}


def surging() -> list[Json]:
    return [
        *(deployment("lone"), budget("lone", min_available=1), service("lone")),
        *(deployment("slow", 2, ready_after=4), service("slow")),
        *(deployment("all-needed", 2), budget("all-needed", min_available=2)),
        *(deployment("ask-first"), budget("ask-first", max_unavailable=0)),
        deployment("batches", 4, surge_of(2)),
        *(deployment("api", 4, surge_of("100%")), budget("api", max_unavailable=1)),
        deployment("spread", 4, pod_spec=spread("spread", HOSTNAME)),
        deployment("long-goodbye", stop_after=6, pod_spec={"terminationGracePeriodSeconds": HOUR}),
    ]


def evicted_first() -> list[Json]:
    quota = {"metadata": {"name": "pods", "namespace": "tight"}, "spec": {"hard": {"pods": "2"}}}
    return [
        deployment("recreate", 2, {"strategy": {"type": "Recreate"}}),
        deployment("no-surge", 2, surge_of(0)),
        *(*disk("data"), deployment("with-disk", pod_spec=mounting("data"))),
        *(quota | {"kind": "ResourceQuota"}, deployment("quota", 2, namespace="tight")),
        *(deployment(f"hash-{kind}", 2) for kind in ("service", "policy", "budget")),
        deployment("leader", annotations={"safenodepool/move": "evict"}),
        *(stateful_set("db", 2), service("db")),
        *(stateful_set("forced"), budget("forced", max_unavailable=0)),
        stateful_set("kafka", namespace="streams"),
        stateful_set("postgres", 2),
    ]


def others(scenario: Scenario) -> list[Json]:
    on_first_node = {"nodeSelector": {HOSTNAME: scenario.old_nodes[0]}}
    runner = bare_pod("runner", annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
    mirror = {"kubernetes.io/config.mirror": "1"}
    return [
        job("migration", HOUR, {"backoffLimit": 0}),
        job("endless", HOUR),
        owned_by(scenario.operator_resource("runners"), runner),
        owned_by(scenario.operator_resource("mounts"), bare_pod("mount", pod_spec=on_first_node)),
        deployment("broken"),
        deployment("disposable", annotations={"safenodepool/move": "leave"}),
        bare_pod("scratch"),
        bare_pod("static", annotations=mirror, pod_spec={"nodeName": scenario.old_nodes[0]}),
        daemon_set("agent"),
    ]


def selecting_on_the_hash(scenario: Scenario) -> list[Json]:
    def labels(app: str) -> Json:
        return dict(scenario.cluster.kube.list("Pod", f"app={app}")[0]["metadata"]["labels"])

    pinned_service, pinned_budget = service("hash-service"), budget("hash-budget", max_unavailable=1)
    pinned_service["spec"]["selector"] = labels("hash-service")
    pinned_budget["spec"]["selector"] = {"matchLabels": labels("hash-budget")}
    policy = {"metadata": {"name": "pinned"}, "spec": {"podSelector": {"matchLabels": labels("hash-policy")}}}
    return [pinned_service, pinned_budget, policy | {"kind": "NetworkPolicy"}]


def make_primary(scenario: Scenario, primary: str) -> None:
    for pod in sorted(("postgres-0", "postgres-1"), key=lambda name: name != primary):
        role = "primary" if pod == primary else "replica"
        scenario.cluster.kube.patch("Pod", pod, {"metadata": {"labels": {"role": role}}})


class Everything(Scenario):
    specs_after: dict[str, int]

    def set_up(self) -> None:
        cluster = self.cluster
        Attacher(cluster)
        cluster.deploy(*surging(), *evicted_first(), *others(self))
        make_primary(self, "postgres-1")
        guard = budget("postgres", min_available=1)
        guard["spec"]["selector"] = {"matchLabels": {"role": "primary"}}
        cluster.deploy(*selecting_on_the_hash(self), owned_by(self.operator_resource("postgres"), guard))
        (broken,) = cluster.placement("broken")
        cluster.pods.set_ready(broken, False)
        cluster.nodes.new_machines.pod_faults = [PodFault("broken", stuck="CrashLoopBackOff")]

        def deny(_: Json) -> str:
            return "the operator will roll this pod"

        self.cleaner = Webhook(
            cluster, "cleaner", "pods/eviction", deny, namespaceSelector=in_namespace("streams")
        )
        self.by_label = Webhook(
            cluster, "by-label", "pods/eviction", deny, objectSelector={"matchLabels": {"app": "db"}}
        )
        self.specs_before = self.generations()

    def generations(self) -> dict[str, int]:
        kinds = ("Deployment", "StatefulSet", "DaemonSet", "PodDisruptionBudget")
        found = ((kind, item["metadata"]) for kind in kinds for item in self.cluster.kube.list(kind))
        return {f"{kind}/{meta['name']}": meta["generation"] for kind, meta in found}

    def play_the_operators(self) -> None:
        self.wait_for("two denials", lambda: self.cleaner.denials >= 2)
        self.cluster.kube.delete("Pod", "kafka-0", "streams")
        self.wait_for("a new replica", lambda: any(p.ready < NEVER for p in self.timeline.new("postgres")))
        make_primary(self, "postgres-0")
        self.wait_until_moved("db")
        self.cluster.pods.complete("migration")
        self.cluster.pods.complete("runner")


@pytest.fixture(scope="module")
def moved(planes: ControlPlanes, tmp_path_factory: pytest.TempPathFactory) -> Everything:
    with lab_for_module(planes, tmp_path_factory) as lab:
        scenario = Everything(lab, exoscale={"instanceType": "standard.large"})
        scenario.set_up()
        with scenario.replacing(rollout={"overrides": OVERRIDES, "readyTimeout": "3m", "timeout": "3m"}):
            scenario.play_the_operators()
        scenario.specs_after = scenario.generations()
        return scenario


def test_the_pool_is_replaced_and_no_request_fails(moved: Everything) -> None:
    moved.assert_replaced()
    moved.seen.assert_no_failed_request()


def test_no_workload_and_no_budget_is_edited(moved: Everything) -> None:
    assert moved.specs_after == moved.specs_before


def test_one_replica_under_min_available_one_surges(moved: Everything) -> None:
    moved.assert_surged("lone")


def test_slow_starters_keep_their_ready_count_without_a_budget(moved: Everything) -> None:
    moved.assert_surged("slow")


def test_a_budget_that_needs_every_replica_is_met_by_surging(moved: Everything) -> None:
    moved.assert_surged("all-needed")


def test_an_override_surges_under_a_budget_that_forbids_evictions(moved: Everything) -> None:
    moved.assert_surged("ask-first")


def test_a_deployment_surges_in_batches_of_its_max_surge(moved: Everything) -> None:
    moved.assert_surged("batches")
    assert moved.timeline.most_pods["batches"] == 4 + 2


def test_many_pods_under_one_budget_all_leave_by_eviction(moved: Everything) -> None:
    moved.assert_surged("api")


def test_a_hard_hostname_spread_does_not_hang_on_emptied_nodes(moved: Everything) -> None:
    moved.assert_surged("spread")
    nodes = [pod.node for pod in moved.timeline.new("spread")]
    assert [nodes.count(node) for node in moved.new_nodes] == [2, 2]


def test_a_pod_gets_its_whole_grace_period(moved: Everything) -> None:
    moved.assert_surged("long-goodbye")
    assert [pod.grace for pod in moved.timeline.old("long-goodbye")] == [HOUR]


@pytest.mark.parametrize(
    "workload",
    ["recreate", "no-surge", "with-disk", "hash-service", "hash-policy", "hash-budget"],
)
def test_a_deployment_that_cannot_run_one_more_is_evicted_first(moved: Everything, workload: str) -> None:
    moved.assert_evicted_one_at_a_time(workload)


def test_a_deployment_with_no_quota_left_loses_one_pod_at_a_time(moved: Everything) -> None:
    # A quota's status can show room that is not there, so a surge may be tried and taken back.
    moved.assert_moved("tight/quota")
    assert moved.seen.shortfall["tight/quota"] == 1


def test_the_annotation_lets_a_lock_holder_stop_first(moved: Everything) -> None:
    moved.assert_evicted_one_at_a_time("leader")


def test_a_stateful_set_loses_one_pod_at_a_time(moved: Everything) -> None:
    moved.assert_evicted_one_at_a_time("db")


def test_no_ready_pod_is_evicted_first_before_a_canary_is_ready(moved: Everything) -> None:
    canary = min(p.ready for p in moved.timeline.pods() if not p.original and not p.name.startswith("agent"))
    for workload in ("db", "recreate", "leader", "with-disk"):
        assert canary < moved.timeline.old(workload)[0].told_to_stop


def test_force_delete_passes_a_budget(moved: Everything) -> None:
    (old,), (new,) = moved.timeline.old("forced"), moved.timeline.new("forced")
    assert not old.evicted
    assert new.ready < moved.timeline.stopped(old.node)


def test_a_webhooks_denial_is_retried_until_its_operator_moves_the_pod(moved: Everything) -> None:
    (old,), (new,) = moved.timeline.old("streams/kafka"), moved.timeline.new("streams/kafka")
    assert moved.cleaner.denials >= 2
    assert not old.evicted
    assert new.ready < moved.timeline.stopped(old.node)


def test_an_eviction_webhook_that_selects_on_pod_labels_is_never_asked(moved: Everything) -> None:
    assert all(pod.evicted for pod in moved.timeline.old("db"))
    assert not moved.by_label.requests


def test_a_primary_goes_last_and_only_after_its_operators_switchover(moved: Everything) -> None:
    moved.assert_evicted_one_at_a_time("postgres")
    assert [pod.name for pod in moved.timeline.old("postgres")] == ["postgres-0", "postgres-1"]


@pytest.mark.parametrize("workload", ["migration", "runner"])
def test_a_job_or_a_busy_runner_is_left_to_finish(moved: Everything, workload: str) -> None:
    (pod,) = moved.timeline.pods(workload)
    assert pod.pod["status"]["phase"] == "Succeeded"
    assert not pod.evicted


def test_evict_after_in_a_second_override_ends_the_wait_for_a_job(moved: Everything) -> None:
    (pod,) = moved.timeline.old("endless")
    assert pod.evicted


def test_a_node_bound_helper_goes_after_the_pods_of_its_node(moved: Everything) -> None:
    (helper,) = moved.timeline.old("mount")
    users = [p for p in moved.timeline.pods() if p.node == helper.node and p.evicted and p is not helper]
    assert helper.evicted
    assert max(pod.gone for pod in users) < helper.told_to_stop


def test_a_pod_that_was_unready_moves_and_is_not_waited_for(moved: Everything) -> None:
    (old,), (new,) = moved.timeline.old("broken"), moved.timeline.new("broken")
    assert old.gone < moved.timeline.stopped(old.node) < new.ready == NEVER


def test_an_override_gives_up_a_pod_with_no_controller(moved: Everything) -> None:
    (pod,) = moved.timeline.pods("scratch")
    assert pod.evicted


@pytest.mark.parametrize("workload", ["agent", "static", "disposable"])
def test_daemon_mirror_and_left_pods_stay_until_their_machine_goes(moved: Everything, workload: str) -> None:
    pods = moved.timeline.old(workload)
    assert pods
    assert all(moved.timeline.stopped(pod.node) < pod.told_to_stop for pod in pods)
