"""The API's calls, as one account sees them in one zone. Methods are named after operation ids."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from lab.exoscale.balancer import Balancer
from lab.exoscale.cloud import Cloud
from lab.exoscale.model import (
    INSTANCE_TYPES,
    VERSIONS,
    Account,
    Instance,
    Pool,
    Refusal,
    SksCluster,
    instance_type,
)
from lab.loop import Json
from lab.pki import MONTH

T = TypeVar("T")


def _one(found: Iterable[T], what: str) -> T:
    for item in found:
        return item
    raise Refusal(404, f"{what} not found")


@dataclass
class Calls:
    cloud: Cloud
    account: Account
    zone: str
    query: Mapping[str, str]
    body: Json

    def _clusters(self) -> list[SksCluster]:
        return [c for c in self.cloud.clusters if c.account is self.account and c.zone == self.zone]

    def _cluster(self, id_: str) -> SksCluster:
        return _one((cluster for cluster in self._clusters() if cluster.id == id_), "SKS cluster")

    def _pools(self) -> list[Pool]:
        return self.cloud.pools(self.account, self.zone)

    def _pool(self, cluster: str, id_: str) -> Pool:
        return _one((pool for pool in self._cluster(cluster).pools if pool.id == id_), "Nodepool")

    def _instances(self) -> list[Instance]:
        return [instance for pool in self._pools() for instance in pool.instances]

    def _balancers(self) -> list[Balancer]:
        return [balancer for balancer in self.cloud.balancers if balancer.pool in self._pools()]

    def _balancer(self, id_: str) -> Balancer:
        return _one((balancer for balancer in self._balancers() if balancer.id == id_), "Load balancer")

    def get_operation(self, id_: str) -> Json:
        owner, operation = self.cloud.operations.get(id_, (None, {}))
        if owner is not self.account:
            raise Refusal(404, "Operation not found")
        return operation

    def get_organization(self) -> Json:
        return {"id": self.account.id, "name": self.account.name}

    def list_quotas(self) -> Json:
        clusters = sum(cluster.account is self.account for cluster in self.cloud.clusters)
        instances = self.cloud.instances_in_use(self.account)
        return {
            "quotas": [
                {"resource": "instance", "usage": instances, "limit": self.account.instance_quota},
                {"resource": "sks-cluster", "usage": clusters, "limit": -1},
            ]
        }

    def get_quota(self, resource: str) -> Json:
        quota: Json = _one((q for q in self.list_quotas()["quotas"] if q["resource"] == resource), "Quota")
        return quota

    def list_instance_types(self) -> Json:
        return {"instance-types": [kind.view() for kind in INSTANCE_TYPES]}

    def get_instance_type(self, id_: str) -> Json:
        return instance_type(id_).view()

    def list_sks_cluster_versions(self) -> Json:
        return {"sks-cluster-versions": list(VERSIONS)}

    def list_sks_clusters(self) -> Json:
        return {"sks-clusters": [cluster.view() for cluster in self._clusters()]}

    def get_sks_cluster(self, id_: str) -> Json:
        return self._cluster(id_).view()

    def upgrade_sks_cluster(self, id_: str) -> Json:
        return self.cloud.upgrade(self._cluster(id_), self.body["version"])

    def generate_sks_cluster_kubeconfig(self, id_: str) -> Json:
        body = self.body
        text = self._cluster(id_).kubernetes.kubeconfig(body["user"], body["groups"], body.get("ttl", MONTH))
        return {"kubeconfig": base64.b64encode(text.encode()).decode()}

    def create_sks_nodepool(self, cluster: str) -> Json:
        return self.cloud.create_pool(self._cluster(cluster), self.body)

    def get_sks_nodepool(self, cluster: str, id_: str) -> Json:
        return self._pool(cluster, id_).view()

    def update_sks_nodepool(self, cluster: str, id_: str) -> Json:
        return self.cloud.update_pool(self._pool(cluster, id_), self.body)

    def scale_sks_nodepool(self, cluster: str, id_: str) -> Json:
        return self.cloud.scale_pool(self._pool(cluster, id_), self.body["size"])

    def evict_sks_nodepool_members(self, cluster: str, id_: str) -> Json:
        return self.cloud.evict(self._pool(cluster, id_), self.body.get("instances", []))

    def delete_sks_nodepool(self, cluster: str, id_: str) -> Json:
        return self.cloud.delete_pool(self._pool(cluster, id_))

    def list_instance_pools(self) -> Json:
        return {"instance-pools": [pool.instance_pool_view() for pool in self._pools()]}

    def get_instance_pool(self, id_: str) -> Json:
        return _one(
            (p for p in self._pools() if p.instance_pool_id == id_), "Instance pool"
        ).instance_pool_view()

    def list_instances(self) -> Json:
        manager, address = self.query.get("manager-id"), self.query.get("ip-address")
        return {
            "instances": [
                instance.summary()
                for instance in self._instances()
                if manager in (None, instance.pool.instance_pool_id)
                and address in (None, instance.machine.address)
            ]
        }

    def get_instance(self, id_: str) -> Json:
        return _one((i for i in self._instances() if i.machine.id == id_), "Instance").view()

    def list_anti_affinity_groups(self) -> Json:
        groups = self.account.anti_affinity_groups
        return {"anti-affinity-groups": [{"id": id_, "name": name} for id_, name in groups.items()]}

    def get_anti_affinity_group(self, id_: str) -> Json:
        if id_ not in self.account.anti_affinity_groups:
            raise Refusal(404, "Anti-affinity group not found")
        members = [i for i in self._instances() if {"id": id_} in i.settings["anti-affinity-groups"]]
        instances = [{"id": member.machine.id} for member in members]
        return {"id": id_, "name": self.account.anti_affinity_groups[id_], "instances": instances}

    def get_security_group(self, id_: str) -> Json:
        if id_ not in self.account.security_groups:
            raise Refusal(404, "Security group not found")
        return self.account.security_groups[id_].view()

    def list_load_balancers(self) -> Json:
        return {"load-balancers": [balancer.view() for balancer in self._balancers()]}

    def get_load_balancer(self, id_: str) -> Json:
        return self._balancer(id_).view()

    def get_load_balancer_service(self, id_: str, service: str) -> Json:
        if self._balancer(id_).service_id != service:
            raise Refusal(404, "Load balancer service not found")
        return self._balancer(id_).service_view()

    def delete_load_balancer(self, id_: str) -> Json:
        return self.cloud.delete_balancer(self._balancer(id_))
