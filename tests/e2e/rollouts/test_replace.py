"""The main job: `pulumi up` replaces a pool, and no request fails."""

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import Pool, SksCluster
from lab.harness import Lab, assert_settled
from lab.machine import PodFault
from lab.pulumi import changes
from lab.witness import Report


def assert_reference_cluster_moved(seen: Report, sks: SksCluster, old: Pool) -> Pool:
    seen.assert_no_failed_request()
    assert seen.ready_before == workloads.REFERENCE_REPLICAS
    assert seen.shortfall in ({}, {"db": 1})
    assert seen.starts == workloads.REFERENCE_REPLICAS, "each pod starts once"
    new = assert_settled(sks)
    assert new is not old
    assert set(sks.kubernetes.placement().values()) <= set(new.nodes)
    versions = [node["status"]["nodeInfo"]["kubeletVersion"] for node in sks.kubernetes.live_nodes()]
    assert versions == ["v1.34.3"] * workloads.REFERENCE_NODES
    return new


def test_a_version_change_moves_the_reference_cluster(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    dev = lab.example().stack("dev", clusterId=sks.id, soak="1s")
    dev.up()
    old, lineage = assert_settled(sks), dev.resource()["id"]
    cluster.deploy(*workloads.reference())
    lab.upgrade(sks, "1.34")
    dev.configure(version="v1.34")

    with cluster.witness() as seen:
        run = dev.up()

    new = assert_reference_cluster_moved(seen, sks, old)
    assert changes(run)["update"] == 1
    assert dev.resource()["id"] == lineage
    outputs = dev.outputs()
    assert (outputs["poolId"], outputs["instancePoolId"]) == (new.id, new.instance_pool_id)
    assert outputs["poolName"] == new.name == "workers"
    assert sorted(outputs["nodes"]) == new.nodes
    assert outputs["kubeletVersion"].removeprefix("v") == "1.34.3"
    assert outputs["lastRollout"]
    assert not changes(dev.up())


def test_replace_on_changes_moves_the_reference_cluster(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = lab.stack(
        sks, {"replaceOnChanges": ["name"]}, name="workers-1-33", size=workloads.REFERENCE_NODES
    )
    stack.up()
    old = assert_settled(sks)
    cluster.deploy(*workloads.reference())
    lab.upgrade(sks, "1.34")
    stack.edit(name="workers-1-34", version="v1.34")

    with cluster.witness() as seen:
        run = stack.up()

    assert changes(run) == {"replace": 1}
    assert assert_reference_cluster_moved(seen, sks, old).name == "workers-1-34"


def test_the_replace_flag_is_as_safe(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = lab.stack(sks)
    stack.up()
    old = assert_settled(sks)
    cluster.deploy(*workloads.small())

    with cluster.witness() as seen:
        run = stack.up("--replace", stack.urn())

    seen.assert_no_failed_request()
    assert not seen.shortfall
    assert changes(run) == {"replace": 1}
    assert assert_settled(sks).id == stack.outputs()["poolId"] != old.id


def test_pods_wait_for_daemon_sets_and_machines_for_jobs(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = lab.stack(sks)
    stack.up()
    old = assert_settled(sks)
    cluster.deploy(*workloads.small(), workloads.daemon_set("agent"))
    cluster.deploy(workloads.job("report", 14, ready_after=0))
    cluster.nodes.new_machines.pod_faults = [PodFault("agent", extra_delay=3)]
    stack.edit(exoscale={"instanceType": "standard.large"})

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert assert_settled(sks) is not old
    assert {node["status"]["capacity"]["cpu"] for node in cluster.live_nodes()} == {"4"}
    assert seen.starts == {"agent": 2, "single": 1, "pair": 2}
    job = cluster.kube.get("Job", "report")["status"]
    assert (job.get("succeeded"), job.get("failed")) == (1, None)
    moved = cluster.pods.history[-seen.starts.total() :]
    agents_ready = max(run.ready_at or float("inf") for run in moved if run.workload == "agent")
    assert agents_ready <= min(run.began_at for run in moved if run.workload != "agent")


@pytest.mark.slow
def test_a_failed_cloud_operation_keeps_the_old_pool(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = lab.stack(sks)
    stack.up()
    old = assert_settled(sks)
    cluster.deploy(*workloads.small())
    stack.edit(triggers={"image": "2"})
    lab.cloud.fail_next("create-sks-nodepool", "incorrect")

    with cluster.witness() as seen:
        stack.up(ok=False)
        assert old in sks.pools
        assert set(cluster.placement().values()) <= set(old.nodes)
        stack.up()

    seen.assert_no_failed_request()
    assert assert_settled(sks) is not old


def test_blue_green_is_refused_behind_a_balancer(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = lab.stack(sks, rollout={"strategy": "blueGreen"})
    stack.up()
    pool = assert_settled(sks)
    cluster.deploy(workloads.deployment("ingress", 2), workloads.service("ingress", traffic_policy="Cluster"))
    lab.cloud.bind_balancer(pool, "ingress")
    stack.edit(exoscale={"instanceType": "standard.large"})

    with lab.no_writes():
        assert "load balancer" in stack.preview(ok=False).output
    calls = len(lab.cloud.faults.calls)
    assert "load balancer" in stack.up(ok=False).output
    assert not lab.cloud.faults.writes(calls)
    assert assert_settled(sks) is pool
