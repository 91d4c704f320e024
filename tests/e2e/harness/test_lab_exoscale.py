"""The stand-in, driven by the vendor's own client."""

import base64
import subprocess
from pathlib import Path
from typing import Any

import pytest
from exoscale.api.exceptions import ExoscaleAPIException
from exoscale.api.v2 import Client

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.api import Exoscale
from lab.exoscale.model import SksCluster, instance_type
from lab.loop import Json, wait_until
from lab.paths import tool

MEDIUM = {"id": instance_type("standard.medium").id}


@pytest.fixture
def client(cloud: Exoscale) -> Any:
    return Client(cloud.account.key, cloud.account.secret, url=cloud.endpoint())


def finish(client: Any, operation: Json) -> Json:
    wait_until(lambda: client.get_operation(id=operation["id"])["state"] != "pending", "the operation")
    return dict(client.wait(operation["id"]))


def test_the_official_client_takes_a_pool_through_its_life(
    client: Any, sks: SksCluster, cluster: Cluster
) -> None:
    taints = {"tier": {"value": "web", "effect": "NoSchedule"}}
    operation = client.create_sks_nodepool(
        id=sks.id,
        name="web",
        size=2,
        disk_size=50,
        instance_type=MEDIUM,
        labels={"role": "web"},
        taints=taints,
    )
    assert operation["state"] == "pending"
    ids = {"id": sks.id, "sks_nodepool_id": finish(client, operation)["reference"]["id"]}
    manager = client.get_sks_nodepool(**ids)["instance-pool"]["id"]
    old = client.list_instances(manager_id=manager, manager_type="instance-pool")["instances"]
    cluster.wait_for_nodes([instance["name"] for instance in old])
    node = cluster.kube.get("Node", old[0]["name"])
    assert node["spec"]["providerID"] == f"exoscale://{old[0]['id']}"
    assert node["spec"]["taints"] == [{"key": "tier", "value": "web", "effect": "NoSchedule"}]
    assert node["metadata"]["labels"]["role"] == "web"

    large = {"id": instance_type("standard.large").id}
    finish(client, client.upgrade_sks_cluster(id=sks.id, version="1.34.3"))
    finish(client, client.update_sks_nodepool(**ids, instance_type=large))
    finish(client, client.scale_sks_nodepool(**ids, size=3))
    finish(client, client.evict_sks_nodepool_members(**ids, instances=[old[0]["id"]]))
    members = client.get_instance_pool(id=manager)["instances"]
    assert [client.get_instance(id=member["id"])["instance-type"] for member in members] == [MEDIUM, large]
    cluster.wait_for_nodes(sks.pools[0].nodes)
    versions = sorted(node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.live_nodes())
    assert versions == ["v1.33.4", "v1.34.3"]
    assert client.get_quota(entity="instance")["usage"] == 2

    finish(client, client.delete_sks_nodepool(**ids))
    assert client.get_sks_cluster(id=sks.id)["nodepools"] == []
    assert cluster.live_nodes() == []


def test_catalogue_calls_follow_the_document(client: Any, cloud: Exoscale, sks: SksCluster) -> None:
    group = cloud.add_anti_affinity_group("apart")
    cloud.stamped_labels = {"billing": "lab"}
    cloud.add_pool(sks, "web", 1, fields={"anti-affinity-groups": [{"id": group}]})

    (pool,) = client.list_sks_clusters()["sks-clusters"][0]["nodepools"]
    assert pool["security-groups"] == [{"id": sks.default_security_group}]
    assert pool["labels"] == {"billing": "lab"}
    assert len(client.get_anti_affinity_group(id=group)["instances"]) == 1
    assert client.get_organization()["id"] == cloud.account.id
    assert client.get_instance_type(**MEDIUM) in client.list_instance_types()["instance-types"]
    assert sks.version in client.list_sks_cluster_versions()["sks-cluster-versions"]
    assert {"name": "de-fra-1", "api-endpoint": cloud.endpoint("de-fra-1")} in client.list_zones()["zones"]


def test_a_wrong_secret_is_refused(cloud: Exoscale) -> None:
    with pytest.raises(ExoscaleAPIException, match=r"403.*signature"):
        Client(cloud.account.key, "wrong", url=cloud.endpoint()).list_sks_clusters()


def test_other_accounts_and_zones_do_not_see_a_cluster(cloud: Exoscale, sks: SksCluster) -> None:
    for account, zone in ((cloud.add_account("other"), sks.zone), (cloud.account, "de-fra-1")):
        with pytest.raises(ExoscaleAPIException, match="404"):
            Client(account.key, account.secret, url=cloud.endpoint(zone)).get_sks_cluster(id=sks.id)


def test_an_unknown_key_is_a_violation(client: Any, cloud: Exoscale, sks: SksCluster) -> None:
    with pytest.raises(ExoscaleAPIException, match="400"):
        client.create_sks_nodepool(
            id=sks.id, name="a", size=1, disk_size=50, instance_type=MEDIUM | {"cpu": 1}
        )
    assert "'cpu' was unexpected" in cloud.violations.pop()


def test_busy_pools_quota_and_planned_failures(client: Any, cloud: Exoscale, sks: SksCluster) -> None:
    pool = cloud.add_pool(sks, "web", 1)
    ids = {"id": sks.id, "sks_nodepool_id": pool.id}
    cloud.account.instance_quota = 2
    with pytest.raises(ExoscaleAPIException, match="Quota"):
        client.scale_sks_nodepool(**ids, size=3)
    cloud.fail_next("scale-sks-nodepool")
    with pytest.raises(ExoscaleAPIException, match="fault"):
        finish(client, client.scale_sks_nodepool(**ids, size=2))
    assert pool.size == len(pool.nodes) == 1
    cloud.keep_busy(pool, 30)
    with pytest.raises(ExoscaleAPIException, match="already being updated"):
        client.delete_sks_nodepool(**ids)


def test_a_minted_kubeconfig_names_the_asked_user(client: Any, sks: SksCluster, tmp_path: Path) -> None:
    reply = client.generate_sks_cluster_kubeconfig(id=sks.id, user="ada", groups=["readers"], ttl=60)
    (tmp_path / "config").write_bytes(base64.b64decode(reply["kubeconfig"]))
    command = [str(tool("kubectl")), "--kubeconfig=config", "--cache-dir=cache", "auth", "whoami"]
    answer = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "ada" in answer
    assert "readers" in answer


def test_a_balancer_locks_its_pool_and_checks_members(
    client: Any, cloud: Exoscale, sks: SksCluster, cluster: Cluster
) -> None:
    pool = cloud.add_pool(sks, "web", 2)
    cluster.deploy(workloads.deployment("ingress"), workloads.service("ingress", traffic_policy="Local"))
    balancer = cloud.bind_balancer(pool, "ingress")

    (service,) = client.list_load_balancers()["load-balancers"][0]["services"]
    assert service["instance-pool"] == {"id": pool.instance_pool_id}
    assert sorted(member["status"] for member in service["healthcheck-status"]) == ["failure", "success"]
    assert balancer.healthy_nodes() == list(cluster.placement("ingress").values())
    with pytest.raises(ExoscaleAPIException, match=f"403.*Locked by NLB {balancer.id}"):
        client.delete_sks_nodepool(id=sks.id, sks_nodepool_id=pool.id)
