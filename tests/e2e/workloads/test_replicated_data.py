"""No machine goes with a copy that a volume needs, and no shard loses both of its copies."""

from itertools import pairwise

import pytest

from lab import longhorn, workloads
from lab.admission import Webhook
from lab.findings import blockers, finding
from lab.kube import path_of
from lab.longhorn import Longhorn
from lab.scenario import Scenario
from lab.scene import error_of

pytestmark = pytest.mark.slow
needs_longhorn = pytest.mark.skipif(
    not longhorn.MANIFEST.exists(), reason="there is no folder shared/addons beside the project"
)


@needs_longhorn
@pytest.mark.parametrize("strategy", ["blueGreen", "rolling"])
def test_every_replica_is_rebuilt_before_its_machine_goes(lab, strategy):
    scenario = Scenario(lab, size=3, rollout={"strategy": strategy})
    store = Longhorn(scenario.cluster, "allow-if-replica-is-stopped")
    store.add_volume("three", scenario.old_nodes)
    store.add_volume("one", scenario.old_nodes[:1])
    with store.running():
        scenario.stack.edit(triggers={"image": "2"})
        refusal = blockers(scenario.stack.preview(ok=False).output)
        assert "-n longhorn-system patch settings.longhorn.io" in finding(refusal, "Longhorn", "copies-stay")
        store.set_policy("block-for-eviction")
        assert "warning" not in scenario.stack.preview().output
        scenario.replace()

    assert scenario.run.code == 0, scenario.run.output
    assert not set(scenario.pools[0].nodes) & set(scenario.old_nodes)
    store.count_copies()
    assert store.fewest_copies == {"three": 3, "one": 1}


@needs_longhorn
def test_a_policy_that_changes_mid_run_loses_no_copy_and_neither_does_a_destroy(lab):
    scenario = Scenario(lab, rollout={"timeout": "15s"})
    store = Longhorn(scenario.cluster, "block-for-eviction")
    store.rebuilds = False
    store.add_volume("data", scenario.old_nodes)
    with store.running():
        destroy = scenario.stack.start("destroy", "--yes", "--skip-preview").wait(ok=False)
        error_of(destroy, "default/data", "exists only on nodes")
        with scenario.replacing():
            scenario.wait_for("the pods move", lambda: "Moving pods" in scenario.run.output)
            store.set_policy("always-allow")

    scenario.assert_old_pool_kept()
    error_of(
        scenario.run, "Longhorn to copy volume default/data", "0 of its 2 replicas", "block-for-eviction"
    )


def test_what_one_owner_runs_loses_one_pod_at_a_time(lab):
    scenario = Scenario(lab)
    owner = scenario.operator_resource("redis")
    for role in ("leader", "follower"):
        members = workloads.owned_by(owner, workloads.stateful_set(role, 2, ready_after=2))
        scenario.cluster.deploy(members, workloads.service(role), workloads.budget(role, max_unavailable=1))
    scenario.cluster.deploy(workloads.deployment("web"))

    scenario.replace()

    scenario.assert_replaced()
    away = sorted(
        (old.withdrawn, next(new.ready for new in scenario.timeline.new(role) if new.name == old.name))
        for role in ("leader", "follower")
        for old in scenario.timeline.old(role)
    )
    assert len(away) == 4
    assert all(back < next_leaves for (_, back), (next_leaves, _) in pairwise(away))


def test_a_webhook_that_counts_dry_runs_gets_none(lab):
    scenario = Scenario(lab)
    zones = ["ingester-a", "ingester-b"]
    for zone in zones:
        members = workloads.stateful_set(zone, 2, labels={"rollout-group": "ingester"})
        scenario.cluster.deploy(members, workloads.service(zone))
    guard = Webhook(scenario.cluster, "pod-eviction", "pods/eviction", lambda _: None)
    renaming = [{"op": "replace", "path": "/webhooks/0/name", "value": "pod-eviction.grafana.com"}]
    path = path_of("ValidatingWebhookConfiguration", "pod-eviction")
    scenario.cluster.kube.call("PATCH", path, renaming, "application/json-patch+json")

    scenario.replace()

    scenario.assert_replaced()
    scenario.seen.assert_no_failed_request()
    assert [request["dryRun"] for request in guard.requests] == [False] * 4
