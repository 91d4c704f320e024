"""Each way in which Pulumi can call the provider. `--replace` is in test_replace.py."""

import pytest

from lab import workloads
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled, pool_resource
from lab.loop import Json
from lab.machine import Behaviour
from lab.pulumi import Stack, changes
from lab.scene import Scene, error_of

pytestmark = pytest.mark.slow


def rename(stack: Stack, old: str, new: str, options: Json) -> None:
    program = stack.project.program
    program["resources"][new] = program["resources"].pop(old) | {"options": options}
    stack.project.program = program


def test_protect_and_delete_before_replace_keep_the_last_pool(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, {"protect": True})
    pool, stack = scene.deploy(), scene.stack
    placement = scene.cluster.placement()

    with scene.serving():
        with lab.no_writes():
            assert "protect" in stack.destroy(ok=False).output
        stack.edit(options={"protect": False, "deleteBeforeReplace": True})
        stack.up()
        run = stack.up("--replace", stack.urn(), ok=False)
        error_of(run, "deleteBeforeReplace", "SAFENODEPOOL_FORCE_DELETE=1")
        assert scene.settled() is pool
        stack.up()

    assert scene.cluster.placement() == placement
    assert [entry["outputs"]["poolId"] for entry in stack.resources()] == [pool.id]
    stack.env["SAFENODEPOOL_FORCE_DELETE"] = "1"
    stack.up("--replace", stack.urn())
    assert assert_settled(sks) is not pool


def test_a_rename_moves_nothing_with_an_alias_and_drains_without(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    pool, stack = scene.deploy(), scene.stack
    nodes, placement = pool.nodes, scene.cluster.placement()

    with scene.serving():
        rename(stack, "workers", "general", {"aliases": [stack.urn()]})
        assert changes(stack.up()).keys() <= {"update"}
        assert assert_settled(sks) is pool
        assert (pool.nodes, scene.cluster.placement()) == (nodes, placement)

        rename(stack, "general", "apps", {})
        assert changes(stack.up()) == {"create": 1, "delete": 1}

    assert assert_settled(sks).id == stack.outputs("apps")["poolId"] != pool.id


def test_continue_on_error_keeps_the_pool_whose_successor_failed(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    pool, stack = scene.deploy(), scene.stack
    scene.cluster.nodes.new_machines = Behaviour(joins=False)
    stack.edit(rollout={"readyTimeout": "3s"})

    with scene.serving():
        error_of(stack.up("--continue-on-error", "--replace", stack.urn(), ok=False), "to join the cluster")
        assert scene.settled() is pool
        # The engine sees no link between a new name and the old one, and goes on to delete that.
        rename(stack, "workers", "apps", {})
        run = stack.up("--continue-on-error", ok=False)
        error_of(run, "to join the cluster", 'Could not delete pool "workers"')
        assert scene.settled() is pool


def test_a_first_preview_with_unknown_inputs_asks_nothing_about_them(lab: Lab, sks: SksCluster) -> None:
    second = pool_resource(
        sks,
        version="${first.kubeletVersion}",
        labels={"after": "${first.poolId}"},
        exoscale={"clusterId": "${first.poolId}", "description": "${first.lastRollout}"},
        kubeconfig="${first.lastRollout}",
    )
    stack = lab.project({"resources": {"first": pool_resource(sks), "second": second}}).stack("dev")

    with lab.no_writes():
        run = stack.preview()

    assert changes(run) == {"create": 3}, "the stack and its two pools"
    assert "warning" not in run.output
    assert all(sks.id in call.path for call in lab.cloud.faults.calls if "/sks-cluster" in call.path)


def test_a_gone_cluster_ends_a_destroy_but_another_accounts_404_does_not(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.stack.up()
    scene.stack.env = lab.cloud.environment(lab.cloud.add_account("other"))
    with lab.no_writes():
        error_of(scene.stack.destroy(ok=False), "EXOSCALE_API_KEY")
        error_of(scene.stack.refresh(ok=False), "EXOSCALE_API_KEY")
    scene.settled()

    scene.stack.env = {}
    lab.cloud.remove_cluster(sks)
    scene.stack.destroy()

    assert scene.stack.resources() == []


def test_several_full_pools_are_destroyed_at_once(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.stack.project.program = {"resources": {name: pool_resource(sks, size=1) for name in "abc"}}
    scene.deploy(workloads.deployment("big", 3, cpu="1500m"), workloads.budget("big", min_available=3))

    scene.stack.stop_and_destroy()

    scene.assert_nothing_remains()
