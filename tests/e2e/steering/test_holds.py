"""The world moves while a rollout is held, and the next run still knows what the change is."""

import time

import pytest

from lab import scene as steps
from lab import workloads
from lab.commands import command, cordoned, status
from lab.exoscale.model import Pool, instance_type
from lab.faults import Match
from lab.harness import Lab
from lab.loop import wait_until
from lab.pulumi import changes
from lab.scene import Scene, error_of

pytestmark = pytest.mark.slow

SHIELD = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


def hold(scene: Scene, point: str = "beforeRemoval", **rollout) -> Pool:
    scene.ask_for("large", rollout={"hold": point, **rollout})
    scene.stack.up()
    assert scene.stack.outputs()["held"] is True
    return scene.sks.pools[-1]


def promote(scene: Scene, ok: bool = True):
    command(scene.lab, scene.cluster, "promote")
    return scene.stack.up(ok=ok)


def remove(scene: Scene, pool: Pool, *nodes: str) -> None:
    ids = [item.machine.id for item in pool.instances if item.machine.name in nodes]
    scene.lab.cloud.wait(scene.lab.cloud.evict(pool, ids))
    wait_until(lambda: not set(nodes) & set(names_of(scene.cluster.kube.list("Node"))), "the nodes to go")


def names_of(items):
    return [item["metadata"]["name"] for item in items]


def test_the_old_version_goes_back_though_the_old_nodes_have_aged(lab: Lab, sks) -> None:
    scene = Scene(lab, sks, maxNodeAge="40s")
    aged_at = time.monotonic() + 50
    old = scene.deploy()
    lab.upgrade(sks)
    scene.stack.edit(version="v1.34", rollout={"hold": "beforeRemoval"})
    scene.stack.up()
    assert len(sks.pools) == 2
    time.sleep(max(0, aged_at - time.monotonic()))

    scene.stack.edit(version="v1.33")
    with scene.serving():
        assert "will be undone" in scene.stack.up().output

    assert scene.settled() is old


def test_a_workload_whose_old_node_has_gone_still_rolls_the_change_back(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy(workloads.deployment("single"))
    (origin,) = cluster.placement("single").values()
    hold(scene, readyTimeout="15s")
    assert all(SHIELD in node["metadata"]["annotations"] for node in cluster.live_nodes())
    remove(scene, old, origin)
    cluster.pods.set_ready(*cluster.placement("single"), False)

    error_of(promote(scene, ok=False), 'Rolled back pool "workers"', "default/single")

    assert scene.settled() is old
    assert len(old.nodes) == 2


def test_an_old_pool_that_has_shrunk_grows_before_the_pods_go_back(lab: Lab, sks) -> None:
    scene = Scene(lab, sks, size=3)
    old = scene.deploy(workloads.deployment("web", 3, one_per_node=True), workloads.service("web"))
    hold(scene)
    remove(scene, old, *old.nodes[:2])

    scene.ask_for("medium")
    with scene.cluster.witness() as seen:
        scene.stack.up()

    seen.assert_no_failed_request()
    assert scene.settled() is old
    assert len(old.nodes) == 3


def test_what_an_autoscaler_adds_to_the_new_pool_stays(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks, maxSize=5)
    scene.deploy()
    tested = hold(scene)
    lab.cloud.wait(lab.cloud.scale_pool(tested, 3))
    cluster.wait_for_nodes(tested.nodes)

    with scene.serving():
        promote(scene)

    assert scene.settled("large") is tested
    assert len(tested.nodes) == 3


def test_a_rolling_pool_keeps_the_node_that_its_autoscaler_adds(lab: Lab, sks) -> None:
    scene = Scene(lab, sks, maxSize=6, rollout={"strategy": "rolling"})
    pool = scene.deploy()
    scene.ask_for("large")
    scene.at(steps.DETACH, lambda _: lab.cloud.scale_pool(pool, pool.size + 1))

    with scene.serving():
        scene.stack.up()

    assert len(scene.settled("large").nodes) == 3
    assert sum(call.path.endswith(":evict") for call in lab.cloud.faults.writes()) <= 2


@pytest.mark.parametrize("then", ["Ctrl-C", "a change of size"])
def test_a_pause_stands_until_a_promotion(lab: Lab, sks, cluster, then: str) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large", rollout={"soak": "5m", "timeout": "20s"})
    run = scene.stack.start_up()
    wait_until(lambda: cordoned(cluster), "the cordon", 60)
    command(lab, cluster, "pause")
    if then == "Ctrl-C":
        run.interrupt()
    else:
        scene.stack.edit(size=3)
    run.wait()
    scene.stack.edit(rollout={"soak": "1s", "timeout": "2m"})

    assert "safenodepool pause" in scene.stack.up().output

    assert scene.stack.outputs()["held"] is True
    assert old in sks.pools
    assert len(sks.pools[-1].nodes) == (2 if then == "Ctrl-C" else 3)
    promote(scene)
    assert scene.settled("large") is not old


def test_an_aborted_change_fails_each_apply_until_a_promotion(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    hold(scene)
    command(lab, cluster, "abort")

    with lab.no_writes():
        for flags in (), ("--refresh",), ("--skip-preview",):
            error_of(
                scene.stack.up(*flags, ok=False), "someone ran `safenodepool abort`", "[needs-promotion]"
            )

    assert sks.pools == [old]
    assert status(lab, cluster)["change"].items() >= {"state": "undone", "needsPromotion": True}.items()
    promote(scene)
    assert scene.stack.outputs()["held"] is True


def test_the_first_step_of_a_third_config_tries_pods_on_the_newest_pool(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks, size=3)
    scene.deploy(workloads.deployment("web", 6), workloads.service("web"))
    hold(scene, "afterFirstStep", steps=[1])

    scene.ask_for("extra-large")
    with scene.serving():
        scene.stack.up()

    newest = sks.pools[-1]
    assert scene.stack.outputs()["held"] is True
    assert newest.settings["instance-type"]["id"] == instance_type("standard.extra-large").id
    assert set(cluster.placement().values()) & set(newest.nodes)


def test_one_new_node_in_replace_nodes_is_replaced_alone(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    tested = hold(scene)
    named, other = tested.nodes

    scene.stack.edit(replaceNodes=[named])
    with scene.serving():
        assert "1 node of the new pool will be replaced" in scene.stack.up().output

    assert sks.pools == [old, tested]
    assert other in tested.nodes and named not in tested.nodes and len(tested.nodes) == 2
    assert scene.stack.outputs()["held"] is True


def test_status_and_a_refresh_tell_of_a_deleted_new_pool_and_an_apply_opens_the_old_nodes(lab, sks, cluster):
    scene = Scene(lab, sks)
    old = scene.deploy()
    lab.cloud.wait(lab.cloud.delete_pool(hold(scene)))
    wait_until(lambda: len(cluster.kube.list("Node")) == 2, "the new nodes to go")
    command(lab, cluster, "pause")

    assert status(lab, cluster).items() >= {"Available": False, "Degraded": True, "exitCode": 2}.items()
    assert "has been deleted" in scene.stack.refresh().output
    assert changes(scene.stack.up()) == {"update": 1}

    assert sks.pools == [old] and not cordoned(cluster)
    cluster.wait_until_whole(*workloads.small())


def test_an_abort_does_not_go_back_to_a_pool_whose_delete_got_no_answer(lab: Lab, sks, cluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")
    timed_out = lab.cloud.faults.fail(Match("DELETE", f"/nodepool/{old.id}", times=None), 504)

    with scene.serving():
        run = scene.stack.start_up()
        timed_out.wait()
        assert "may have been asked to delete it" in command(lab, cluster, "abort", ok=False).output
        run.wait(ok=False)
        lab.cloud.wait(lab.cloud.delete_pool(old))

    (left,) = sks.pools
    assert set(cluster.placement().values()) <= set(left.nodes)


def test_a_first_pool_is_kept_if_the_kubeconfig_may_be_another_clusters(lab: Lab, sks, cluster) -> None:
    other = lab.add_kubernetes()
    stack = lab.stack(sks, kubeconfig=other.kubeconfig(), rollout={"readyTimeout": "10s"})

    assert "security groups" not in error_of(stack.up(ok=False), "[wrong-cluster]")
    error_of(stack.destroy(ok=False), "[wrong-cluster]")

    (pool,) = sks.pools
    stack.edit(kubeconfig=cluster.kubeconfig())
    stack.up()
    assert sks.pools == [pool]


def test_a_closed_window_holds_no_growth(lab: Lab, sks) -> None:
    scene = Scene(lab, sks, rollout={"window": steps.closed_window()})
    pool = scene.deploy()

    scene.stack.edit(size=3)
    scene.stack.up()

    assert len(pool.nodes) == 3
    assert scene.stack.outputs()["held"] is False
