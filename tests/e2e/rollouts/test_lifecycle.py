"""Everything around a replacement: create, preview, refresh, grow, destroy, and stacks side by side."""

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster, new_id
from lab.harness import Lab, assert_settled
from lab.pulumi import changes


def test_the_fields_reach_the_cloud_and_are_no_drift(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    group = lab.cloud.add_anti_affinity_group("apart")
    security_group, network, target = lab.cloud.add_security_group("web").id, new_id(), new_id()
    stack = lab.stack(
        sks,
        labels={"role": "web"},
        taints=[{"key": "tier", "value": "web", "effect": "NoSchedule"}],
        exoscale={
            "diskSize": 80,
            "instancePrefix": "web",
            "antiAffinityGroupIds": [group],
            "securityGroupIds": [security_group],
            "privateNetworkIds": [network],
            "deployTargetId": target,
            "description": "the web tier",
            "ipv6": True,
            "storageLvm": True,
            "kubeletImageGc": {"highThreshold": 70, "lowThreshold": 60, "minAge": "1h"},
        },
    )
    stack.up()

    pool = assert_settled(sks)
    expected = {
        "disk-size": 80,
        "anti-affinity-groups": [{"id": group}],
        "private-networks": [{"id": network}],
        "deploy-target": {"id": target},
        "description": "the web tier",
        "public-ip-assignment": "dual",
        "addons": ["storage-lvm"],
        "kubelet-image-gc": {"high-threshold": 70, "low-threshold": 60, "min-age": "1h"},
    }
    assert {key: pool.settings.get(key) for key in expected} == expected
    attached = [group["id"] for group in pool.settings["security-groups"]]
    assert sorted(attached) == sorted([security_group, sks.default_security_group])
    nodes = cluster.live_nodes()
    assert len(nodes) == 2
    for node in nodes:
        assert node["metadata"]["name"].startswith("web-")
        assert node["metadata"]["labels"].items() >= {"role": "web", "safenodepool/pool": "workers"}.items()
        assert {"key": "tier", "value": "web", "effect": "NoSchedule"} in node["spec"]["taints"]
    with lab.no_writes():
        assert not changes(stack.up())
        stack.refresh()
        assert not changes(stack.up())


def test_the_preview_names_the_replacement_and_changes_nothing(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    dev = lab.example().stack("dev", clusterId=sks.id, size=2)
    with lab.no_writes():
        assert changes(dev.preview())["create"]
    dev.up()
    cluster.deploy(*workloads.small())
    lab.upgrade(sks, "1.34")
    dev.configure(version="v1.34")

    with lab.no_writes():
        assert "will be replaced" in dev.preview().output


def test_growing_adds_nodes_and_moves_nothing(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = lab.stack(sks)
    stack.up()
    pool = assert_settled(sks)
    cluster.deploy(*workloads.small())
    nodes, placement = pool.nodes, cluster.placement()
    stack.edit(size=4)

    assert "will be replaced" not in stack.preview().output
    stack.up()

    assert assert_settled(sks) is pool
    assert set(nodes) < set(pool.nodes)
    assert sorted(stack.outputs()["nodes"]) == pool.nodes
    assert len(cluster.live_nodes()) == 4
    assert cluster.placement() == placement


def test_destroy_finishes_on_a_full_cluster(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    dev = lab.example().stack("dev", clusterId=sks.id, soak="1s")
    dev.up()
    cluster.deploy(*workloads.reference())

    dev.stop_and_destroy()

    assert sks.pools == []
    assert dev.resources() == []


def test_upgrading_dev_leaves_qa_and_prod_untouched(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    """dev and qa share a cluster."""
    prod_sks = lab.add_cluster("prod", "1.32")
    example = lab.example()
    dev = example.stack("dev", clusterId=sks.id, soak="1s")
    qa = example.stack("qa", clusterId=sks.id)
    prod = example.stack("prod", clusterId=prod_sks.id)
    for stack in (qa, prod, dev):
        stack.up()
    (qa_pool, dev_pool), (prod_pool,) = sks.pools, prod_sks.pools
    assert [pool.size for pool in (dev_pool, qa_pool, prod_pool)] == [6, 3, 8]
    rollouts = [stack.outputs()["rollout"] for stack in (dev, qa, prod)]
    assert [(rollout["steps"], rollout["hold"]) for rollout in rollouts] == [
        (["100%"], "never"),
        (["1"], "never"),
        (["1", "25%", "50%"], "beforeRemoval"),
    ]
    cluster.deploy(*workloads.small())
    before = [(pool.view(), pool.nodes) for pool in (qa_pool, prod_pool)]
    on_qa = {pod: node for pod, node in cluster.placement().items() if node in qa_pool.nodes}
    calls = len(lab.cloud.faults.calls)
    lab.upgrade(sks, "1.34")
    dev.configure(version="v1.34")

    with cluster.witness() as seen:
        dev.up()

    seen.assert_no_failed_request()
    assert assert_settled(sks, pools=2) is not dev_pool
    assert sks.pools[0] is qa_pool
    assert [(pool.view(), pool.nodes) for pool in (qa_pool, prod_pool)] == before
    assert on_qa.items() <= cluster.placement().items()
    assert not [c for c in lab.cloud.faults.writes(calls) if qa_pool.id in c.path or prod_sks.id in c.path]
    with lab.no_writes():
        assert not changes(qa.up())
        assert not changes(prod.up())
