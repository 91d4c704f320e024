"""Which cluster and which pools are ours follows from machines, also when names repeat or labels are lost."""

from contextlib import closing

import pytest

from lab import scene as steps
from lab import workloads
from lab.backends import contract
from lab.exoscale.model import Pool, SksCluster
from lab.harness import QUICK_ROLLOUT, Lab
from lab.loop import wait_until
from lab.pulumi import changes
from lab.scene import Scene, error_of
from lab.terraform import Module

pytestmark = pytest.mark.slow


def wipe_our_labels(pool: Pool) -> None:
    labels = pool.settings["labels"].items()
    pool.settings["labels"] = {key: value for key, value in labels if not key.startswith("safenodepool/")}


@pytest.mark.parametrize("name", ["eks", "hypershift", "cluster_api"])
def test_a_cluster_with_the_same_names_is_not_taken_for_ours(lab: Lab, name: str) -> None:
    ours, other = lab.add_kubernetes(), lab.add_kubernetes()
    with closing(contract.start(name, lab, ours)) as backend:
        kubeconfig = lab.directory / "kubeconfig"
        kubeconfig.write_text(ours.kubeconfig())
        stack = lab.example(backend.example).stack("dev", **backend.config() | {"size": 2})
        stack.env = backend.environment()
        stack.edit(rollout=QUICK_ROLLOUT, kubeconfig=str(kubeconfig))
        stack.up()
        for node in ours.live_nodes():
            other.nodes.add(node["metadata"]["name"], node["metadata"]["labels"])
        other.wait_for_nodes(list(ours.nodes.machines))
        other.deploy(*workloads.small())
        kubeconfig.write_text(other.kubeconfig())

        with other.witness() as seen:
            error_of(stack.destroy(ok=False), "wrong-cluster")

        seen.assert_no_failed_request()
        assert not other.leftovers()
        assert len(backend.pools()) == 1


def test_wiped_labels_are_put_back_with_no_node_replaced(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks, triggers={"image": "1"})
    pool = scene.deploy()
    labels, nodes = dict(pool.settings["labels"]), pool.nodes
    wipe_our_labels(pool)

    preview = scene.stack.preview()
    assert changes(preview) == {"update": 1}
    assert "labels" in preview.output
    scene.stack.up()

    assert (pool.settings["labels"], pool.nodes) == (labels, nodes)
    assert not changes(scene.stack.up())


def test_a_plan_notices_wiped_labels(lab: Lab, sks: SksCluster) -> None:
    module = Module.of_pool(lab, sks)
    module.apply()
    (pool,) = sks.pools
    labels, nodes = dict(pool.settings["labels"]), pool.nodes
    wipe_our_labels(pool)

    module.apply()

    assert (pool.settings["labels"], pool.nodes) == (labels, nodes)
    module.assert_no_change()


def test_a_run_puts_back_labels_that_are_wiped_under_it(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy()
    scene.ask_for("large")
    scene.at(steps.DETACH, lambda _: [wipe_our_labels(pool) for pool in sks.pools])

    with scene.serving():
        scene.stack.up()

    assert "safenodepool/lineage" in scene.settled("large").settings["labels"]
    assert scene.pools_made() == 2


@pytest.mark.parametrize("then", ["up", "destroy", "refresh and up"])
def test_a_killed_runs_pool_is_found_without_its_labels(lab: Lab, sks: SksCluster, then: str) -> None:
    scene = Scene(lab, sks)
    scene.deploy()
    scene.ask_for("large")
    scene.kill("both", steps.DELETE if then == "refresh and up" else steps.EVICT)
    scene.shorten_leases()
    wait_until(lambda: all(pool.state == "running" for pool in sks.pools), "the cloud to come to rest")
    wipe_our_labels(sks.pools[-1])

    if then == "destroy":
        scene.stack.stop_and_destroy()
        scene.assert_nothing_remains()
    else:
        with scene.cluster.witness() as seen:
            scene.stack.up(*(["--refresh"] if "refresh" in then else []))
        seen.assert_no_failed_request()
        scene.settled("large")
    assert scene.pools_made() == 2
