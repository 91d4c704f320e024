"""`rollout.strategy: rolling`: a few nodes at a time, in the same pool."""

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.database_operator import DatabaseOperator
from lab.exoscale.model import SksCluster
from lab.faults import Match
from lab.harness import Lab, assert_settled
from lab.machine import PodFault
from lab.pulumi import Stack, changes, errors

ROLLING = {"strategy": "rolling"}
LARGE = {"instanceType": "standard.large"}


def deployed(lab: Lab, sks: SksCluster, **properties) -> Stack:
    stack = lab.stack(sks, **properties)
    stack.up()
    sks.kubernetes.wait_for_nodes(sks.pools[0].nodes)
    sks.kubernetes.deploy(*workloads.small())
    return stack


def test_rolling_keeps_the_pool_and_moves_each_pod_once(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = deployed(lab, sks, rollout=ROLLING)
    pool, old_nodes = sks.pools[0], set(sks.pools[0].nodes)
    stack.edit(labels={"tier": "web"})

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert not seen.shortfall
    assert seen.starts == {"single": 1, "pair": 2}
    assert seen.most_machines == 3
    assert assert_settled(sks) is pool
    assert len(pool.nodes) == 2 and not old_nodes & set(pool.nodes)
    assert {node["metadata"]["labels"]["tier"] for node in cluster.live_nodes()} == {"web"}
    assert not changes(stack.up())


@pytest.mark.slow
def test_auto_rolls_without_quota_and_max_unavailable_needs_none(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    lab.cloud.account.instance_quota = 2
    stack = deployed(lab, sks)
    pool, old_nodes = sks.pools[0], set(sks.pools[0].nodes)
    stack.edit(exoscale=LARGE)
    (error,) = errors(stack.preview(ok=False))
    assert "quota" in error
    stack.edit(rollout={"maxSurge": 0, "maxUnavailable": 1})
    said = stack.preview().output
    assert "by rolling" in said and "quota" in said

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert seen.most_machines == 2
    assert assert_settled(sks) is pool
    assert len(pool.nodes) == 2 and not old_nodes & set(pool.nodes)


@pytest.mark.slow
def test_a_failed_canary_restores_the_template_and_keeps_every_old_machine(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    stack = deployed(lab, sks, rollout=ROLLING | {"readyTimeout": "15s"})
    pool = sks.pools[0]
    nodes, settings = pool.nodes, dict(pool.settings)
    cluster.nodes.new_machines.pod_faults = [
        PodFault(name, stuck="ImagePullBackOff") for name in ("single", "pair")
    ]
    stack.edit(exoscale=LARGE, labels={"tier": "web"})

    with cluster.witness() as seen:
        (error,) = errors(stack.up(ok=False))

    seen.assert_no_failed_request()
    assert "Rolled back" in error and "ImagePullBackOff" in error
    assert assert_settled(sks) is pool
    assert pool.nodes == nodes
    assert pool.settings == settings


@pytest.mark.slow
def test_a_failure_after_the_canary_pauses(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = deployed(lab, sks, rollout=ROLLING | {"readyTimeout": "15s"})
    pool, old_nodes = sks.pools[0], set(sks.pools[0].nodes)
    lab.cloud.faults.on(Match("PUT", ":evict"), lambda: setattr(cluster.nodes.new_machines, "joins", False))
    stack.edit(triggers={"image": "2"})

    with cluster.witness() as seen:
        (error,) = errors(stack.up(ok=False))
        assert "Rolled back" not in error and "join the cluster" in error
        assert len(old_nodes & set(pool.nodes)) == 1
        cluster.nodes.new_machines.joins = True
        stack.edit(rollout={"readyTimeout": "30s"})
        stack.up()

    seen.assert_no_failed_request()
    assert seen.most_machines == 3
    assert assert_settled(sks) is pool
    assert len(pool.nodes) == 2 and not old_nodes & set(pool.nodes)


@pytest.mark.slow
def test_the_old_config_undoes_an_interrupted_canary(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    assert cluster.faults
    stack = deployed(lab, sks, rollout=ROLLING)
    pool, nodes = sks.pools[0], sks.pools[0].nodes
    cluster.faults.on(Match("POST", "/eviction"), lambda: lab.runs()[-1].interrupt())
    stack.edit(labels={"tier": "web"})

    with cluster.witness() as seen:
        stack.up(ok=False)
        assert len(pool.nodes) == 3
        stack.edit(labels=None)
        stack.up()

    seen.assert_no_failed_request()
    assert assert_settled(sks).nodes == nodes
    assert "tier" not in pool.settings["labels"]


@pytest.mark.slow
def test_a_database_whose_operator_guards_its_primary_rolls(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    stack = lab.stack(sks, size=3, rollout=ROLLING)
    stack.up()
    pool, old_nodes = sks.pools[0], set(sks.pools[0].nodes)
    cluster.wait_for_nodes(pool.nodes)
    stack.edit(exoscale=LARGE)

    with DatabaseOperator(cluster) as operator:
        cluster.deploy(workloads.service("pg"))
        with cluster.witness() as seen:
            stack.up()

    seen.assert_no_failed_request()
    assert seen.shortfall == {"pg": 1}
    assert seen.starts == {"pg": 3}
    assert operator.switchovers == 1, "the primary's node goes last"
    assert assert_settled(sks) is pool
    assert not old_nodes & set(pool.nodes)
