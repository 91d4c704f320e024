"""The witness sees an outage where there is one, and only there."""

import time

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.api import Exoscale
from lab.exoscale.model import SksCluster
from lab.loop import wait_until


def test_no_outage_when_idle_and_a_full_one_after_a_native_delete(
    cloud: Exoscale, sks: SksCluster, cluster: Cluster
) -> None:
    old = cloud.add_pool(sks, "old", workloads.REFERENCE_NODES)
    cluster.deploy(*workloads.reference())
    with cluster.witness() as idle:
        cloud.add_pool(sks, "new", workloads.REFERENCE_NODES)
    idle.assert_no_failed_request()
    assert idle.fewest_ready == workloads.REFERENCE_REPLICAS
    assert not idle.starts

    with cluster.witness() as native:
        cloud.wait(cloud.delete_pool(old))
    assert native.failed.keys() == workloads.REFERENCE_REPLICAS.keys()
    assert native.shortfall == workloads.REFERENCE_REPLICAS


def test_deleting_a_pod_takes_down_a_single_replica_but_not_a_pair(
    cloud: Exoscale, sks: SksCluster, cluster: Cluster
) -> None:
    old = cloud.add_pool(sks, "old", 1)
    single = workloads.deployment("single", ready_after=3)
    pair = workloads.deployment("pair", 2, stop_after=2)
    cluster.deploy(single, workloads.service("single"), pair, workloads.service("pair"))
    cloud.add_pool(sks, "new", 1)
    cluster.kube.patch("Node", old.nodes[0], {"spec": {"unschedulable": True}})
    before = len(cluster.pods.history)
    with cluster.witness() as seen:
        for app in ("single", "pair"):
            cluster.kube.delete("Pod", next(iter(cluster.placement(app))))
        wait_until(lambda: cluster.pods.starts(before).total() >= 2, "the replacements")
        time.sleep(2)
    assert seen.failed.keys() == {"single"}
    assert seen.shortfall == {"single": 1, "pair": 1}
    assert seen.starts == {"single": 1, "pair": 1}


def test_a_dead_member_loses_requests_until_the_balancer_notices(
    cloud: Exoscale, sks: SksCluster, cluster: Cluster
) -> None:
    pool = cloud.add_pool(sks, "web", 2)
    cluster.deploy(workloads.daemon_set("ingress"), workloads.service("ingress", traffic_policy="Local"))
    balancer = cloud.bind_balancer(pool, "ingress", check_seconds=2)
    with cluster.witness() as before:
        assert len(balancer.healthy_nodes()) == 2
    with cluster.witness() as during:
        cluster.nodes.stop(pool.nodes[0])
        wait_until(lambda: len(balancer.healthy_nodes()) == 1, "the health check")
    with cluster.witness() as after:
        pass
    route = "balancer:ingress"
    assert before.requests[route] and not before.failed[route]
    assert during.failed[route]
    assert after.requests[route] and not after.failed[route]
