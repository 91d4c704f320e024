"""Shrinking, and sizes that an autoscaler owns."""

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.pulumi import changes, errors


@pytest.mark.slow
def test_shrinking_removes_exactly_the_node_that_is_cheapest_to_empty(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    stack = lab.stack(sks, size=3)
    stack.up()
    pool = sks.pools[0]
    first, cheapest, last = pool.nodes
    cluster.wait_for_nodes(pool.nodes)
    for node, name, replicas in ((first, "three", 3), (cheapest, "single", 1), (last, "pair", 2)):
        others = [other for other in pool.nodes if other != node]
        cluster.kubectl("cordon", *others).check_returncode()
        cluster.deploy(workloads.deployment(name, replicas), workloads.service(name))
        cluster.kubectl("uncordon", *others).check_returncode()
    stack.edit(size=2)

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert seen.starts == {"single": 1}
    assert assert_settled(sks).nodes == [first, last] == sorted(stack.outputs()["nodes"])


@pytest.mark.slow
def test_shrinking_is_refused_when_the_pods_would_not_fit(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    stack = lab.stack(sks)
    stack.up()
    cluster.deploy(workloads.deployment("heavy", 2, cpu="1200m"))
    assert cluster.faults
    stack.edit(size=1)

    with lab.no_writes():
        (error,) = errors(stack.up(ok=False))

    assert "heavy" in error and "Nothing was changed" in error


@pytest.mark.slow
def test_an_autoscalers_size_is_no_drift_and_is_carried_over(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    stack = lab.stack(sks, size=1, maxSize=4)
    stack.up()
    old = sks.pools[0]
    lab.cloud.wait(lab.cloud.scale_pool(old, 3))
    cluster.wait_for_nodes(old.nodes)

    stack.refresh()
    assert not changes(stack.up())
    stack.edit(triggers={"image": "2"})
    stack.up()
    new = assert_settled(sks)
    assert new is not old and len(new.nodes) == 3

    stack.edit(triggers={"image": "3"}, rollout={"strategy": "rolling", "maxSurge": 3})
    before = set(new.nodes)
    stack.up()
    assert len(assert_settled(sks).nodes) == 3 and not before & set(new.nodes)
