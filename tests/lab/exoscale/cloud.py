"""What the stand-in does: pools, their machines and slow operations. It never drains a node."""

import asyncio
import copy
import ipaddress
import itertools
import random
import re
import string
from collections.abc import Callable
from dataclasses import dataclass

from lab.cluster import Cluster
from lab.exoscale.balancer import Balancer
from lab.exoscale.model import (
    VERSIONS,
    ZONES,
    Account,
    Instance,
    Pool,
    Refusal,
    SksCluster,
    instance_type,
    new_id,
    newest_patch,
)
from lab.exoscale.security_groups import SecurityGroup, admit_pod_traffic
from lab.kube import path_of
from lab.loop import Json, Tasks, on_loop, wait_until
from lab.machine import Machine

_LABEL_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_LABEL_NAME}"
_ANNOTATION = "service.beta.kubernetes.io/exoscale-loadbalancer-"
_POOL_DEFAULTS: Json = {
    "instance-prefix": "pool",
    "public-ip-assignment": "inet4",
    "labels": {},
    "taints": {},
    "security-groups": [],
    "private-networks": [],
    "anti-affinity-groups": [],
    "kubelet-image-gc": {"high-threshold": 85, "low-threshold": 80, "min-age": "2m"},
}


@dataclass
class _PlannedFailure:
    operation: str
    reason: str
    state: str


class Cloud:
    def __init__(self) -> None:
        self.tasks = Tasks()
        self.account = Account("lab")
        self.accounts = [self.account]
        self.clusters: list[SksCluster] = []
        self.balancers: list[Balancer] = []
        self.operations: dict[str, tuple[Account, Json]] = {}
        self.operation_seconds = 0.3
        self.stamped_labels: dict[str, str] = {}  # added to each pool that is created or updated
        # The vendor documents none of the following, so tests can have it both ways.
        self.unique_pool_names = False
        self.operations_refer_to_cluster = False
        self.balancer_drops_evicted_first = True
        self._planned_failures: list[_PlannedFailure] = []
        self._addresses = (str(ipaddress.ip_address("198.18.0.1") + n) for n in itertools.count())

    def add_account(self, name: str) -> Account:
        self.accounts.append(Account(name))
        return self.accounts[-1]

    def add_cluster(
        self,
        kubernetes: Cluster,
        name: str,
        version: str,
        zone: str = ZONES[0],
        account: Account | None = None,
    ) -> SksCluster:
        """It has opted in to a default security group, which all of its pools get."""
        account = account or self.account
        group = self.add_security_group(name, account)
        group.admit_nodes_of(group)
        self.clusters.append(SksCluster(name, zone, newest_patch(version), account, kubernetes, group.id))
        return self.clusters[-1]

    def add_security_group(self, name: str, account: Account | None = None) -> SecurityGroup:
        """With no rule yet."""
        group = SecurityGroup(name)
        (account or self.account).security_groups[group.id] = group
        return group

    def add_anti_affinity_group(self, name: str, account: Account | None = None) -> str:
        group = new_id()
        (account or self.account).anti_affinity_groups[group] = name
        return group

    def add_pool(
        self,
        cluster: SksCluster,
        name: str,
        size: int,
        type_: str = "standard.medium",
        fields: Json | None = None,
    ) -> Pool:
        """Makes a pool the native way, and waits for its nodes."""
        body = {"name": name, "size": size, "disk-size": 50, "instance-type": {"id": instance_type(type_).id}}
        self.wait(self.create_pool(cluster, body | (fields or {})))
        cluster.kubernetes.wait_for_nodes(cluster.pools[-1].nodes)
        return cluster.pools[-1]

    def bind_balancer(self, pool: Pool, service: str, check_seconds: float = 0.5) -> Balancer:
        """Does the cloud controller's work for a LoadBalancer Service, and waits for a healthy member."""
        kubernetes = pool.cluster.kubernetes
        namespace, _, name = service.rpartition("/")
        path = path_of("Service", name, namespace or "default")
        balancer = Balancer(
            pool, service, kubernetes.kube.call("GET", path), next(self._addresses), check_seconds
        )
        notes = {
            _ANNOTATION + "id": balancer.id,
            _ANNOTATION + "service-instancepool-id": pool.instance_pool_id,
        }
        kubernetes.kube.call("PATCH", path, {"metadata": {"annotations": notes}})
        status = {"loadBalancer": {"ingress": [{"ip": balancer.address}]}}
        kubernetes.kube.call("PATCH", path + "/status", {"status": status})
        self.balancers.append(balancer)
        self.tasks.spawn(balancer.check_for_ever())
        wait_until(balancer.healthy_nodes, f"a healthy member for {service}")
        kubernetes.balancers.append(balancer)
        return balancer

    def fail_next(self, operation: str, reason: str = "fault", state: str = "failure") -> None:
        """The next operation of that id, such as `create-sks-nodepool`, is accepted and then fails."""
        self._planned_failures.append(_PlannedFailure(operation, reason, state))

    @on_loop
    def keep_busy(self, pool: Pool, seconds: float) -> None:
        pool.state = "updating"
        asyncio.get_running_loop().call_later(seconds, setattr, pool, "state", "running")

    def wait(self, operation: Json) -> None:
        wait_until(lambda: operation["state"] != "pending", "a cloud operation")
        assert operation["state"] == "success", operation

    def pools(self, account: Account, zone: str | None = None) -> list[Pool]:
        clusters = (c for c in self.clusters if c.account is account and zone in (None, c.zone))
        return [pool for cluster in clusters for pool in cluster.pools]

    def instances_in_use(self, account: Account) -> int:
        return sum(max(pool.size, len(pool.instances)) for pool in self.pools(account))

    @on_loop
    def create_pool(self, cluster: SksCluster, body: Json) -> Json:
        if len(cluster.pools) >= 16:
            raise Refusal(400, "A cluster can have at most 16 nodepools.")
        fields = {key: value for key, value in body.items() if key != "size"}
        pool = Pool(cluster, {}, 0, newest_patch(cluster.version))
        pool.settings = self._checked(pool, copy.deepcopy(_POOL_DEFAULTS) | fields)
        self._check_room(pool, body["size"])
        pool.size = body["size"]
        cluster.pools.append(pool)
        return self._operate_on(pool, "create-sks-nodepool", "creating", lambda: self._fit(pool), "error")

    @on_loop
    def update_pool(self, pool: Pool, body: Json) -> Json:
        """Changes the template for later machines. No running machine is touched."""
        self._require_idle(pool)
        settings = self._checked(pool, pool.settings | body)
        return self._operate_on(
            pool, "update-sks-nodepool", "updating", lambda: setattr(pool, "settings", settings)
        )

    @on_loop
    def scale_pool(self, pool: Pool, size: int) -> Json:
        self._require_idle(pool)
        self._check_room(pool, size - pool.size)
        pool.size = size
        return self._operate_on(pool, "scale-sks-nodepool", "scaling", lambda: self._fit(pool))

    @on_loop
    def evict(self, pool: Pool, instance_ids: list[str]) -> Json:
        self._require_idle(pool)
        victims = [instance for instance in pool.instances if instance.machine.id in instance_ids]
        if len(victims) != len(instance_ids):
            raise Refusal(404, "Instance not found in this nodepool")
        pool.size -= len(victims)
        operation = self._operate_on(
            pool, "evict-sks-nodepool-members", "scaling", lambda: self._remove(victims)
        )
        if self.balancer_drops_evicted_first:
            for victim in victims:
                victim.state = "destroying"
        return operation

    @on_loop
    def delete_pool(self, pool: Pool) -> Json:
        for balancer in self.balancers:
            if balancer.pool is pool:
                raise Refusal(403, f"Locked by NLB {balancer.id}")
        if pool.state != "error":
            self._require_idle(pool)

        def finish() -> None:
            self._remove(list(pool.instances))
            pool.cluster.pools.remove(pool)

        return self._operate_on(pool, "delete-sks-nodepool", "deleting", finish)

    @on_loop
    def upgrade(self, cluster: SksCluster, version: str) -> Json:
        """Moves the control plane's version, which only later machines follow."""
        if version not in VERSIONS:
            raise Refusal(400, f"Unsupported version {version}")
        if int(version.split(".")[1]) - int(cluster.version.split(".")[1]) not in (0, 1):
            raise Refusal(400, f"Cannot upgrade from {cluster.version} to {version}")
        cluster.state = "upgrading"

        def finish(succeeded: bool) -> None:
            cluster.state = "running"
            cluster.version = version if succeeded else cluster.version

        return self._operate(cluster.account, "upgrade-sks-cluster", _cluster_reference(cluster), finish)

    @on_loop
    def remove_cluster(self, cluster: SksCluster) -> None:
        """Takes a cluster and its pools away at once, as if someone else had deleted them."""
        for pool in cluster.pools:
            self._remove(list(pool.instances))
        cluster.pools.clear()
        self.clusters.remove(cluster)

    @on_loop
    def delete_balancer(self, balancer: Balancer) -> Json:
        def finish(succeeded: bool) -> None:
            if succeeded and balancer in self.balancers:
                self.balancers.remove(balancer)
                balancer.pool.cluster.kubernetes.balancers.remove(balancer)

        link = f"/v2/load-balancer/{balancer.id}"
        reference = {"id": balancer.id, "link": link, "command": "get-load-balancer"}
        return self._operate(balancer.pool.cluster.account, "delete-load-balancer", reference, finish)

    def _checked(self, pool: Pool, settings: Json) -> Json:
        settings = {key: value for key, value in settings.items() if value is not None}
        for key in ("name", "instance-prefix"):
            if settings[key] != settings[key].lower():
                raise Refusal(400, f"Invalid {key}: must be lower case")
        taken = [other.name for other in pool.cluster.pools if other is not pool]
        if self.unique_pool_names and settings["name"] in taken:
            raise Refusal(409, "A nodepool with this name already exists")
        kind = instance_type(settings["instance-type"].get("id", ""))
        if not kind.authorized:
            raise Refusal(403, f"Instance type {kind.name} is not authorized")
        if kind.gib < 2:
            raise Refusal(400, f"Instance type {kind.name} is too small for SKS")
        taints = [(key, taint["value"]) for key, taint in settings["taints"].items()]
        for key, value in [*settings["labels"].items(), *taints]:
            if not (re.fullmatch(_LABEL_KEY, key) and re.fullmatch(f"({_LABEL_NAME})?", value)):
                raise Refusal(400, "Invalid request")
        for group in settings["anti-affinity-groups"]:
            if group.get("id") not in pool.cluster.account.anti_affinity_groups:
                raise Refusal(404, "Anti-affinity group not found")
        for group in settings["security-groups"]:
            if group.get("id") not in pool.cluster.account.security_groups:
                raise Refusal(404, "Security group not found")
        default = pool.cluster.default_security_group
        if default and {"id": default} not in settings["security-groups"]:
            settings["security-groups"] = [*settings["security-groups"], {"id": default}]
        return settings | {"labels": settings["labels"] | self.stamped_labels}

    def _check_room(self, pool: Pool, extra: int) -> None:
        account = pool.cluster.account
        if extra <= 0:
            return
        if 0 <= account.instance_quota < self.instances_in_use(account) + extra:
            raise Refusal(400, "Quota exceeded for resource instance")
        for group in pool.settings["anti-affinity-groups"]:
            used = sum(p.size for p in self.pools(account) if group in p.settings["anti-affinity-groups"])
            if used + extra > 8:
                raise Refusal(400, "An anti-affinity group holds at most 8 instances")

    @staticmethod
    def _require_idle(pool: Pool) -> None:
        if pool.state != "running":
            raise Refusal(400, "The nodepool is already being updated.")

    def _fit(self, pool: Pool) -> None:
        """Adds or removes machines to meet the size. Scaling down picks its own victims."""
        self._remove(random.sample(pool.instances, max(0, len(pool.instances) - pool.size)))
        while len(pool.instances) < pool.size:
            pool.version = newest_patch(pool.cluster.version)
            machine = _machine(pool, next(self._addresses))
            pool.instances.append(Instance(machine, pool, copy.deepcopy(pool.settings), pool.template_id))
            pool.cluster.kubernetes.nodes.start(machine)

    @staticmethod
    def _remove(instances: list[Instance]) -> None:
        for instance in instances:
            instance.pool.instances.remove(instance)
            instance.pool.cluster.kubernetes.nodes.stop(instance.machine.name)

    def _operate_on(
        self, pool: Pool, name: str, state: str, apply: Callable[[], None], failed_state: str = "running"
    ) -> Json:
        def finish(succeeded: bool) -> None:
            if succeeded and pool in pool.cluster.pools:
                apply()
            pool.state = "running" if succeeded else failed_state
            pool.size = len(pool.instances)
            for instance in pool.instances:
                instance.state = "running"

        pool.state = state
        link = f"/v2/sks-cluster/{pool.cluster.id}/nodepool/{pool.id}"
        reference = {"id": pool.id, "link": link, "command": "get-sks-nodepool"}
        if self.operations_refer_to_cluster and state != "creating":
            reference = _cluster_reference(pool.cluster)
        return self._operate(pool.cluster.account, name, reference, finish)

    def _operate(self, account: Account, name: str, reference: Json, finish: Callable[[bool], None]) -> Json:
        operation: Json = {"id": new_id(), "state": "pending", "reference": reference}
        self.operations[operation["id"]] = account, operation
        failure = next((f for f in self._planned_failures if f.operation == name), None)
        if failure:
            self._planned_failures.remove(failure)

        async def work() -> None:
            await asyncio.sleep(self.operation_seconds)
            finish(failure is None)
            if failure:
                operation.update(
                    state=failure.state, reason=failure.reason, message=f"{name} did not succeed"
                )
            else:
                operation["state"] = "success"

        self.tasks.spawn(work())
        return operation


def _cluster_reference(cluster: SksCluster) -> Json:
    return {"id": cluster.id, "link": f"/v2/sks-cluster/{cluster.id}", "command": "get-sks-cluster"}


def _machine(pool: Pool, address: str) -> Machine:
    settings, zone, id_ = pool.settings, pool.cluster.zone, new_id()
    kind = instance_type(settings["instance-type"]["id"])
    suffix = "".join(random.choices(string.ascii_lowercase, k=5))
    labels = {
        "node.exoscale.net/nodepool-id": pool.id,
        "node.kubernetes.io/instance-type": kind.name,
        "topology.kubernetes.io/region": zone,
        "topology.kubernetes.io/zone": zone,
    }
    groups = [pool.cluster.account.security_groups[group["id"]] for group in settings["security-groups"]]

    def admits(sender: Machine) -> bool:
        theirs = sender.security_groups
        return theirs is None or admit_pod_traffic(groups, theirs, sender.address)

    return Machine(
        id=id_,
        name=f"{settings['instance-prefix']}-{pool.instance_pool_id[:5]}-{suffix}",
        provider_id=f"exoscale://{id_}",
        kubelet_version="v" + pool.version,
        cpus=kind.cpus,
        memory=kind.gib << 30,
        address=address,
        labels=labels | settings["labels"],
        taints=[{"key": key, **taint} for key, taint in settings["taints"].items()],
        max_pods=settings.get("kubelet-max-pods", 110),
        disk_gib=settings["disk-size"],
        security_groups=[group.id for group in groups],
        admits=admits,
    )
