"""A delete stops a cluster's last workloads only when it is told to."""

import pytest

from lab import workloads
from lab.faults import Match
from lab.harness import assert_settled, pool_resource
from lab.scene import Scene, error_of
from lab.terraform import Module, pool_block, said


def cordon(cluster, node, closed=True):
    cluster.kube.patch("Node", node, {"spec": {"unschedulable": closed}})


def beside_another_pool(lab, sks):
    """The workloads run on `workers`, which is then dropped from the program."""
    scene = Scene(lab, sks)
    scene.deploy()
    project = scene.stack.project
    other = {"other": pool_resource(sks, size=1)}
    project.program = {"resources": project.program["resources"] | other}
    scene.stack.up()
    project.program = {"resources": other}
    return scene, sks.pools[-1]


def test_a_pool_that_leaves_the_program_keeps_the_last_workloads_until_told(lab, sks):
    scene = Scene(lab, sks)
    pool = scene.deploy()
    program = scene.stack.project.program
    scene.stack.project.program = {"resources": {}}

    with scene.serving():
        error_of(scene.stack.up(ok=False), "default/pair", "[last-workloads]", "SAFENODEPOOL_STOP_PODS=1")

    assert scene.settled() is pool
    scene.stack.project.program = program
    scene.stack.edit(onDelete="stop")
    scene.stack.up()
    scene.stack.destroy()
    scene.assert_nothing_remains()


@pytest.mark.slow
def test_a_stack_whose_workloads_go_first_needs_no_consent(lab, sks, cluster):
    scene = Scene(lab, sks)
    scene.deploy(*workloads.small(stop_after=5), workloads.deployment("coredns", namespace="kube-system"))

    cluster.kubectl("delete", "deployments", "--all", "--wait=false")
    scene.stack.destroy()

    scene.assert_nothing_remains()


@pytest.mark.slow
def test_a_terraform_rename_stops_no_pod_while_the_new_pool_waits_for_something(lab, sks, cluster):
    module = Module.of_pool(lab, sks)
    module.apply()
    cluster.deploy(*workloads.small())
    slow = {"provisioner": {"local-exec": {"command": "sleep 12"}}}
    renamed = pool_block(sks, name="renamed", depends_on=["terraform_data.slow"])
    pools = {"workers": None, "renamed": renamed}
    module.change({"resource": {"terraform_data": {"slow": slow}, "safenodepool_pool": pools}})

    with cluster.witness() as seen:
        assert "last-workloads" in said(module.apply(ok=False))
        module.apply()

    seen.assert_no_failed_request()
    assert assert_settled(sks).name == "renamed"


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "mid-drain"])
def test_a_dropped_pool_waits_for_another_whose_only_node_is_cordoned(lab, sks, cluster, when):
    scene, other = beside_another_pool(lab, sks)
    (node,) = other.nodes
    if when == "before":
        cordon(cluster, node)
    else:
        cluster.faults.on(
            Match("PATCH", "/pods/", "safenodepool/detached"), lambda: cordon(cluster, node), False
        )

    with scene.serving():
        run = scene.stack.start_up()
        run.wait_for_output("cordoned")
        cordon(cluster, node, False)
        run.wait(ok=True)

    assert assert_settled(sks) is other
    assert set(cluster.placement().values()) == {node}


@pytest.mark.slow
def test_a_pool_at_zero_is_no_place_for_the_workloads(lab, sks):
    scene, _ = beside_another_pool(lab, sks)
    dropped = scene.stack.project.program
    scene.stack.project.program = {
        "resources": {"workers": pool_resource(sks), "other": pool_resource(sks, size=0)}
    }
    scene.stack.up()
    scene.stack.project.program = dropped
    scene.stack.edit("other", size=0)

    with scene.serving():
        error_of(scene.stack.up(ok=False), "[last-workloads]")

    assert_settled(sks, pools=2)
