"""A pool that a load balancer is bound to is rolled, and the balancer loses no request."""

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.faults import Match
from lab.harness import Lab, assert_settled
from lab.loop import Json

# An ingress must outlast the health check that the balancer reports: two intervals of 5 s, and a timeout.
HOOK_SECONDS = 12
INGRESSES = {
    "cluster": ("Cluster", workloads.deployment("ingress", 2, stop_after=4)),
    "local-deployment": ("Local", workloads.deployment("ingress", 1, stop_after=HOOK_SECONDS)),
    "local-daemon-set": ("Local", workloads.daemon_set("ingress", stop_after=HOOK_SECONDS)),
}


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("policy", "ingress"), INGRESSES.values(), ids=INGRESSES)
def test_the_reference_cluster_is_rolled_killed_resumed_and_shrunk(
    lab: Lab, sks: SksCluster, cluster: Cluster, policy: str, ingress: Json
) -> None:
    size, surge = workloads.REFERENCE_NODES, 2
    stack = lab.stack(sks, size=size, rollout={"maxSurge": surge})
    stack.up()
    pool, old_nodes = sks.pools[0], set(sks.pools[0].nodes)
    cluster.wait_for_nodes(pool.nodes)
    cluster.deploy(*workloads.reference(), ingress, workloads.service("ingress", traffic_policy=policy))
    balancer = lab.cloud.bind_balancer(pool, "ingress", check_seconds=2)
    lab.upgrade(sks, "1.34")
    stack.edit(version="v1.34")
    assert "by rolling, 2 at a time, since load balancer" in stack.preview().output
    lab.cloud.faults.on(Match("PUT", ":scale", skip=1), lambda: lab.runs()[-1].stop())

    with cluster.witness() as seen:
        stack.start_up().wait(ok=False, timeout=400)
        assert len(old_nodes & set(pool.nodes)) == size - surge
        stack.unlock()
        stack.start_up().wait(ok=True, timeout=400)
        assert len(pool.nodes) == size and not old_nodes & set(pool.nodes)
        stack.edit(size=size - 2)
        stack.up()

    seen.assert_no_failed_request()
    assert seen.requests["balancer:ingress"]
    assert seen.most_machines == size + surge
    assert {name: lost for name, lost in seen.shortfall.items() if name != "ingress"} == {"db": 1}
    assert assert_settled(sks) is pool is balancer.pool
    assert stack.outputs()["poolId"] == pool.id
    assert len(pool.nodes) == size - 2


def test_a_local_ingress_pod_leaves_only_once_the_balancer_reaches_its_replacement(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    stack = lab.stack(sks, size=1, rollout={"settle": "0s", "soak": "0s"})
    stack.up()
    pool = sks.pools[0]
    cluster.deploy(
        workloads.deployment("ingress", stop_after=HOOK_SECONDS),
        workloads.service("ingress", traffic_policy="Local"),
    )
    balancer = lab.cloud.bind_balancer(pool, "ingress", check_seconds=4)
    healthy_at_eviction = []
    cluster.faults.on(
        Match("POST", "/eviction"),
        lambda: healthy_at_eviction.extend(balancer.healthy_nodes()),
        applied=False,
    )
    stack.edit(triggers={"image": "2"})

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert assert_settled(sks) is pool
    assert len(healthy_at_eviction) == 2 and pool.nodes[0] in healthy_at_eviction


@pytest.mark.slow
def test_a_daemon_set_that_tolerates_everything_is_dropped_before_its_machine_goes(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    lab.cloud.balancer_drops_evicted_first = False
    stack = lab.stack(sks, size=1)
    stack.up()
    pool, (old_node,) = sks.pools[0], sks.pools[0].nodes
    ingress = workloads.daemon_set(
        "ingress", stop_after=HOOK_SECONDS, pod_spec={"tolerations": [{"operator": "Exists"}]}
    )
    cluster.deploy(ingress, workloads.service("ingress", traffic_policy="Local"))
    cluster.wait_for_nodes(pool.nodes)
    lab.cloud.bind_balancer(pool, "ingress", check_seconds=2)
    stack.edit(triggers={"image": "2"})

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert seen.starts["ingress"] == 1
    assert old_node not in assert_settled(sks).nodes
