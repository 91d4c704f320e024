"""Failing APIs slow a rollout or stop it. They are never read as "no pods" or "pool gone"."""

from dataclasses import replace

import pytest

from lab import scene as steps
from lab import workloads
from lab.exoscale.model import SksCluster
from lab.faults import Match
from lab.harness import Lab, assert_settled
from lab.scene import Scene, error_of

WRITES = (steps.LABEL, steps.CREATE, steps.CORDON, steps.DETACH, steps.EVICT, steps.SOAK, steps.DELETE)
SURGE_ALL = {"rollingUpdate": {"maxSurge": "100%"}}
LIST_PODS = Match("GET", r"/api/v1/pods\?(?!.*watch=)")


@pytest.mark.slow
def test_429_and_5xx_on_every_kind_of_call_are_ridden_out(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy()
    scene.ask_for("large")
    cloud, cluster = scene.faults["cloud"], scene.faults["cluster"]
    rules = [scene.faults[step.api].fail(step.match, 429, retry_after=1) for step in WRITES]
    rules += [scene.faults[step.api].fail(step.match, 503) for step in WRITES if step is not steps.CREATE]
    rules += [
        cloud.fail(Match("GET", f"/sks-cluster/{sks.id}", skip=3, times=2), 502),
        cloud.fail(Match("GET", "/operation/"), 500),
        cloud.fail(Match("POST", "/sks-cluster-kubeconfig/"), 500),
        cluster.fail(replace(LIST_PODS, times=2), 500),
        cluster.fail(Match("GET", "/pods.*watch="), 429, retry_after=1),
        cluster.close(Match("GET", "/nodes")),
        cluster.fail(Match("PUT", "/leases/", skip=1), 504),
    ]

    with scene.serving():
        scene.stack.up()

    scene.settled("large")
    assert [rule.match for rule in rules if not rule.hits] == []


def test_a_lost_reply_to_each_write_doubles_nothing(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy()
    scene.ask_for("large")
    rules = [scene.faults[step.api].lose_reply(step.match) for step in (*WRITES, steps.FINISH)]
    rules.append(scene.faults["cluster"].lose_reply(Match("PUT", "/leases/", times=2), 504))

    with scene.serving(), scene.cluster.witness() as seen:
        scene.stack.up()

    scene.settled("large")
    assert [rule.match for rule in rules if not rule.hits] == []
    assert scene.pools_made() == 2
    assert seen.starts == {"single": 1, "pair": 2}


@pytest.mark.slow
def test_rolling_survives_lost_replies_and_a_busy_pool(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"strategy": "rolling"})
    pool = scene.deploy()
    scene.ask_for("large")
    cloud = scene.faults["cloud"]
    rules = [
        cloud.lose_reply(steps.GROW.match, 502),
        cloud.lose_reply(steps.REMOVE_MACHINE.match),
        # Someone else's operation starts between our look at the pool and our write.
        cloud.on(steps.LABEL.match, lambda: lab.cloud.keep_busy(pool, 3), applied=False),
    ]

    with scene.serving():
        scene.stack.up()

    assert scene.settled("large") is pool
    assert all(rule.hits for rule in rules)
    assert (pool.size, len(scene.cluster.nodes.machines)) == (2, 4)


@pytest.mark.slow
def test_failed_cloud_operations_stop_the_run_and_the_next_goes_on(lab: Lab, sks: SksCluster) -> None:
    """A failed create is in test_replace.py."""
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")

    with scene.serving():
        lab.cloud.fail_next("update-sks-nodepool", "incorrect")
        error_of(scene.stack.up(ok=False), "update-sks-nodepool did not succeed")
        assert scene.settled() is old
        lab.cloud.fail_next("delete-sks-nodepool", "incorrect")
        error_of(scene.stack.up(ok=False), "delete-sks-nodepool did not succeed")
        assert len(sks.pools) == 2
        scene.stack.up()

    scene.settled("large")
    assert scene.pools_made() == 2


@pytest.mark.slow
def test_broken_watches_and_expired_credentials_hide_no_pod(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")
    proxy, broken = scene.cluster.faults, []

    def stall_and_add_a_pod() -> None:
        broken.append(proxy.break_watches("stall"))
        anywhere = [{"operator": "Exists"}]
        on_old = {"key": "kubernetes.io/hostname", "operator": "In", "values": old.nodes}
        preference = {"weight": 100, "preference": {"matchExpressions": [on_old]}}
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}
        scene.cluster.deploy(
            workloads.job("late", 6, pod_spec={"tolerations": anywhere, "affinity": affinity})
        )
        assert set(scene.cluster.placement("late").values()) <= set(old.nodes)

    def expire() -> None:
        proxy.expire_credentials()
        broken.append(proxy.break_watches("close"))

    scene.at(steps.CORDON, lambda _: broken.append(proxy.break_watches("end")))
    scene.at(steps.DETACH, lambda _: broken.append(proxy.break_watches("gone")))
    scene.at(steps.EVICT, lambda _: expire())
    scene.at(steps.SOAK, lambda _: stall_and_add_a_pod())

    with scene.serving():
        scene.stack.up()

    assert len(broken) == 4
    assert any(call.status == 401 for call in proxy.calls)
    job = scene.cluster.kube.get("Job", "late")["status"]
    assert (job.get("succeeded"), job.get("failed")) == (1, None)
    assert assert_settled(sks) is not old


@pytest.mark.slow
def test_an_api_server_restart_and_goaway_are_ridden_out(lab: Lab, sks: SksCluster) -> None:
    """The provider speaks HTTP/2 to the real server, which answers one request in 50 with GOAWAY."""
    scene = Scene(lab, sks)
    plane = scene.cluster.plane
    scene.cluster.url = plane.url
    scene.deploy(*workloads.small(), workloads.deployment("many", 24, {"strategy": SURGE_ALL}))
    scene.ask_for("large")

    try:
        with scene.serving():
            run = scene.stack.start_up()
            run.wait_for_output("Moving pods")
            plane.stop_api_server()
            plane.start_api_server("--goaway-chance=0.02")
            run.wait(ok=True)
        scene.settled("large")
    finally:
        plane.restart_api_server()


@pytest.mark.slow
def test_a_list_that_keeps_failing_is_not_an_empty_list(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")

    with scene.serving():
        for status in (403, 404):
            scene.faults["cluster"].fail(replace(LIST_PODS, times=None), status)
            error_of(scene.stack.up(ok=False), "pods")
            error_of(scene.stack.destroy(ok=False), "pods")
            scene.faults["cluster"].clear()
        scene.faults["cloud"].fail(Match("GET", "/sks-cluster", times=None), 403)
        scene.stack.refresh(ok=False)
        scene.stack.destroy(ok=False)

    assert scene.settled() is old
    assert scene.pools_made() == 1
