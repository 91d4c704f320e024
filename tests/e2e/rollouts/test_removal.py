"""No machine goes on the strength of an earlier look."""

import pytest

from lab import scene as steps
from lab import workloads
from lab.exoscale.model import SksCluster
from lab.faults import Match
from lab.harness import Lab, assert_settled
from lab.loop import wait_until
from lab.machine import Behaviour
from lab.scene import Scene, error_of
from lab.terraform import Module, pool_block, said

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("obstacle", ["busy pool", "503"])
def test_a_run_that_wakes_after_an_undo_deletes_nothing(lab: Lab, sks: SksCluster, obstacle: str) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")
    if obstacle == "503":
        delete_old = Match("DELETE", f"/nodepool/{old.id}", times=None)
        waiting = lab.cloud.faults.fail(delete_old, 503, retry_after=3)
    else:
        waiting = lab.cloud.faults.on(steps.DELETE.match, lambda: setattr(old, "state", "updating"), False)
    kubeconfig = lab.directory / "kubeconfig"
    kubeconfig.write_text(scene.cluster.kubeconfig())

    with scene.serving():
        run = scene.stack.start_up()
        waiting.wait()
        with run.plugin_suspended():
            lab.cloud.faults.clear()
            old.state = "running"
            lab.command("undo", "--settle", "1s", "--kubeconfig", str(kubeconfig)).wait(ok=True)
            calls = {api: len(faults.calls) for api, faults in scene.faults.items()}
        run.wait(ok=False)

    assert scene.settled() is old
    assert "are kept" not in error_of(run, "Lease")
    assert not lab.cloud.faults.writes(calls["cloud"])
    assert all("/leases" in call.path for call in scene.faults["cluster"].writes(calls["cluster"]))


def test_a_node_that_joins_while_the_delete_waits_is_emptied_too(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")
    before = set(old.nodes)

    def grow_and_place_a_pod() -> None:
        lab.cloud.wait(lab.cloud.scale_pool(old, 3))
        scene.cluster.wait_for_nodes(old.nodes)
        (added,) = set(old.nodes) - before
        on_it = {"key": "kubernetes.io/hostname", "operator": "In", "values": [added]}
        preference = {"weight": 100, "preference": {"matchExpressions": [on_it]}}
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}
        scene.cluster.deploy(workloads.deployment("late", pod_spec={"affinity": affinity}))
        assert set(scene.cluster.placement("late").values()) == {added}
        lab.cloud.keep_busy(old, 3)

    lab.cloud.faults.on(steps.DELETE.match, grow_and_place_a_pod, applied=False)
    with scene.serving():
        scene.stack.up()

    first, second = (run for run in scene.cluster.pods.history if run.workload == "late")
    assert second.ready_at < first.stopped_at < first.machine.stopped_at
    scene.settled("large")


def test_a_dropped_pool_waits_for_the_replacement_of_the_only_other(lab: Lab, sks: SksCluster) -> None:
    module, cluster = Module.of_pool(lab, sks), sks.kubernetes
    module.change({"resource": {"safenodepool_pool": {"dropped": pool_block(sks, name="dropped")}}})
    module.apply()
    cluster.wait_for_nodes([node for pool in sks.pools for node in pool.nodes])
    cluster.deploy(*workloads.small(), workloads.deployment("many", 8), workloads.service("many"))
    module.change({"resource": {"safenodepool_pool": {"dropped": None}}})
    module.edit(exoscale={"instance_type": "standard.large"})
    creating = lab.cloud.faults.delay(steps.CREATE.match, 5)
    # The delete gets going just when the other pool has marked its nodes, and has no new ones yet.
    first_write = Match("PUT", next(pool.id for pool in sks.pools if pool.name == "dropped"))
    lab.cloud.faults.on(first_write, lambda: wait_until(lambda: creating.hits, "the create"), applied=False)

    with cluster.witness() as seen:
        run = module.apply()

    seen.assert_no_failed_request()
    assert "Stopping the pods" not in said(run)
    assert set(cluster.placement().values()) <= set(assert_settled(sks).nodes)


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_failed_create_keeps_the_pool_that_serves(lab: Lab, sks: SksCluster, newest_first: bool) -> None:
    scene = Scene(lab, sks)
    scene.kill("both", steps.CREATE)
    scene.shorten_leases()
    (serving,) = sks.pools
    wait_until(lambda: serving.state == "running", "the pool")
    scene.cluster.wait_for_nodes(serving.nodes)
    scene.cluster.deploy(*workloads.small())
    scene.cluster.nodes.new_machines = Behaviour(joins=False)
    scene.ask_for("large", rollout={"readyTimeout": "3s"})
    if newest_first:
        scene.at(steps.CREATE, lambda _: sks.pools.reverse())

    with scene.serving():
        error_of(scene.stack.up(ok=False), "to join the cluster")

    assert serving in sks.pools
    assert scene.stack.outputs()["poolId"] == serving.id


def test_an_unrelated_pending_pod_hides_no_label(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, rollout={"soak": "3s"})
    scene.deploy()
    spread = workloads.spread("huge", "kubernetes.io/hostname")
    scene.cluster.deploy(workloads.deployment("huge", cpu="500", pod_spec=spread), wait=False)
    scene.ask_for("large")

    with scene.serving():
        scene.stack.up()

    assert not [call for call in scene.faults["cluster"].writes() if 'hostname":null' in call.body]
