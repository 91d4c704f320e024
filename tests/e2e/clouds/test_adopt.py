"""`adopt` brings a native pool over as it is."""

from contextlib import closing

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster, new_id
from lab.harness import Lab, assert_settled, pool_resource
from lab.native_provider import NativeProvider
from lab.pulumi import changes


def test_adopting_replaces_no_node_and_leaves_the_balancer_be(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    pool = lab.cloud.add_pool(sks, "workers", 2, fields={"labels": {"tier": "web"}})
    nodes = pool.nodes
    cluster.deploy(workloads.deployment("ingress"), workloads.service("ingress", traffic_policy="Cluster"))
    balancer = lab.cloud.bind_balancer(pool, "ingress")
    stack = lab.stack(sks, adopt=pool.id, labels={"tier": "web"})

    with cluster.witness() as seen:
        run = stack.up()

    seen.assert_no_failed_request()
    assert "adopted" in run.output
    assert not seen.starts
    assert assert_settled(sks) is pool is balancer.pool and pool.nodes == nodes
    assert not [call for call in lab.cloud.faults.writes() if "load-balancer" in call.path]
    assert stack.outputs()["instancePoolId"] == pool.instance_pool_id
    assert {node["metadata"]["labels"]["safenodepool/pool"] for node in cluster.live_nodes()} == {"workers"}
    stack.edit(adopt=None)
    assert not changes(stack.up())


@pytest.mark.slow
def test_where_an_adopted_pool_misses_the_spec_the_next_run_replaces_it(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    native = lab.cloud.add_pool(sks, "workers", 2, "standard.small")
    nodes = native.nodes
    stack = lab.stack(sks, adopt=native.id)

    stack.up()
    assert sks.pools == [native] and native.nodes == nodes
    assert "will be replaced" in stack.preview().output
    stack.up()

    assert assert_settled(sks) is not native
    assert not changes(stack.up()), "an `adopt` whose pool is gone is ignored"


@pytest.mark.slow
def test_a_failed_adoption_stores_nothing_and_can_be_tried_again(lab: Lab, sks: SksCluster) -> None:
    pool = lab.cloud.add_pool(sks, "workers", 2)
    stack = lab.stack(sks, adopt=pool.id)
    lab.cloud.fail_next("update-sks-nodepool", "forbidden")

    stack.up(ok=False)
    assert not stack.resources()
    stack.up()

    assert assert_settled(sks) is pool
    assert stack.outputs()["poolId"] == pool.id


@pytest.mark.slow
def test_the_recipe_drops_the_native_resource_and_keeps_its_pool(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    """Follows docs/native-pools.md. The lab's native resource stops the pool's nodes if it is deleted."""
    pool = lab.cloud.add_pool(sks, "workers", 2)
    nodes = pool.nodes
    properties = {"cluster": "lab", "nodeCount": 0, "nodeConfig": {}}
    project = lab.project(
        {"resources": {"workers": {"type": "gcp:container:NodePool", "properties": properties}}}
    )
    stack = project.stack("dev")
    with closing(NativeProvider(cluster)) as native:
        stack.env |= native.environment()
        stack.up()
        (name,) = native.pools
        native.pools[name] = nodes

        stack.edit(options={"retainOnDelete": True})
        stack.up()
        project.program = {
            "config": {"nativePoolId": {"type": "string", "default": ""}},
            "resources": {"workers": pool_resource(sks, adopt="${nativePoolId}")},
        }
        assert "adopted" not in stack.preview().output, "a stack with no native pool gets a new one"
        stack.configure(nativePoolId=new_id())
        assert "[nothing-to-adopt]" in stack.preview(ok=False).output
        stack.configure(nativePoolId=pool.id)
        said = stack.preview().output
        assert "will be adopted" in said and "[retain]" in said
        stack.up()

    assert native.pools == {name: nodes}
    assert not stack.resources("gcp:container:NodePool")
    assert assert_settled(sks) is pool and pool.nodes == nodes == sorted(stack.outputs()["nodes"])
