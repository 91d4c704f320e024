"""What AKS does with agent pools."""

import copy
import re
import uuid
from collections import Counter
from collections.abc import Callable
from typing import ClassVar

from lab.admission import Webhook
from lab.cluster import Cluster
from lab.harness import Lab
from lab.loop import Json
from lab.managed.cloud import ManagedCloud, Pool, RefusalError

SUBSCRIPTION = "/subscriptions/7e0a1d52-0000-4000-8000-000000000003"
CLUSTER_ID = f"{SUBSCRIPTION}/resourceGroups/Lab/providers/Microsoft.ContainerService/managedClusters/dev"
SUBNET = f"{SUBSCRIPTION}/resourceGroups/Lab/providers/Microsoft.Network/virtualNetworks/lab/subnets/nodes"
REGION = "westeurope"
SPOT_KEY = "kubernetes.azure.com/scalesetpriority"
_READ_ONLY = ("eTag", "provisioningState", "currentOrchestratorVersion", "status")
_IN_PLACE = {"count", "enableAutoScaling", "minCount", "maxCount", "tags", "nodeLabels", "nodeTaints", "mode"}
_IN_PLACE |= {"upgradeSettings", "scaleDownMode", "powerState"}
_KEPT_LABELS = ("kubernetes.io/hostname", "topology.kubernetes.io/zone", "kubernetes.azure.com/agentpool")


def _invalid(message: str) -> RefusalError:
    return RefusalError(400, "InvalidParameter", message)


class AgentPools(ManagedCloud):
    block = "aks"
    cores: ClassVar = {
        "Standard_D2s_v5": 2,
        "Standard_D4s_v5": 4,
        "Standard_E4s_v5": 4,
        "Standard_D4ds_v5": 4,
    }

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        super().__init__(lab, cluster)
        self.subnet_size = 4091
        self.stale_counts: dict[
            str, int
        ] = {}  # by pool: what `count` says, while it lags behind an autoscaler
        self.operations: dict[str, Json] = {}
        self._serial = 0
        rules = [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["UPDATE"]}]
        Webhook(cluster, "aks-node-validating", "nodes", self._judge_node_change, rules=rules)

    def _judge_node_change(self, asked: Json) -> str | None:
        before, after = (asked[side]["metadata"].get("labels", {}) for side in ("oldObject", "object"))
        pool = next((pool for pool in self.all if asked["name"] in pool.nodes), None)
        if pool is None or asked["userInfo"]["username"] == "lab":
            return None
        for key in (*_KEPT_LABELS, *pool.document.get("nodeLabels", {})):
            may_go = self.contrary and key in _KEPT_LABELS and key not in after
            if key in before and before[key] != after.get(key) and not may_go:
                return f'Label update request "{key}" refused: AKS manages it'
        return None

    def named(self, name: str) -> Pool:
        for pool in self.all:
            if pool.name == name.lower():
                return pool
        raise RefusalError(404, "NotFound", f"Could not find the agentpool: {name}")

    def view_of(self, pool: Pool) -> Json:
        count = self.stale_counts.get(pool.name, len(pool.members))
        id_ = f"{CLUSTER_ID}/agentPools/{pool.name}".replace("resourceGroups", "resourcegroups")
        properties: Json = pool.document | {"count": count}
        if "vnetSubnetID" in properties and self.contrary:
            properties["vnetSubnetID"] = properties["vnetSubnetID"].lower()
        return {
            "id": id_,
            "name": pool.name,
            "type": "Microsoft.ContainerService/managedClusters/agentPools",
            "properties": properties,
        }

    def import_id(self, pool: Pool) -> str:
        return f"{CLUSTER_ID}/agentPools/{pool.name}"

    def bounds_of(self, pool: Pool) -> tuple[int, int] | None:
        document = pool.document
        return (document["minCount"], document["maxCount"]) if document["enableAutoScaling"] else None

    def native_pool(self, name: str, size: int, settings: Json) -> Pool:
        self.create(name, {"count": size, "vmSize": next(iter(self.cores)), "mode": "User"} | settings)
        return self.named(name)

    def addresses_in_use(self) -> int:
        pools = (pool for pool in self.all if "vnetSubnetID" in pool.document)
        return sum(len(pool.members) * (pool.document["maxPods"] + 1) for pool in pools)

    def resource_id_of(self, pool: Pool, machine_name: str) -> str:
        scale_set = f"providers/Microsoft.Compute/virtualMachineScaleSets/aks-{pool.name}-1234-vmss"
        group, number = f"MC_Lab_dev_{REGION}", int(machine_name[-6:], 16)
        return f"{SUBSCRIPTION}/resourceGroups/{group}/{scale_set}/virtualMachines/{number}"

    def add_member(self, pool: Pool) -> None:
        self._serial += 1
        document, name = pool.document, f"aks-{pool.name}-1234-vmss{self._serial:06x}"
        resource = self.resource_id_of(pool, name)
        zones = [f"{REGION}-{zone}" for zone in document.get("availabilityZones", [])] or ["0"]
        zone = min(zones, key=Counter(member.zone for member in pool.members).__getitem__)
        labels = {
            "kubernetes.azure.com/agentpool": pool.name,
            "agentpool": pool.name,
            "kubernetes.azure.com/mode": document["mode"].lower(),
        }
        taints = [
            dict(zip(("key", "value", "effect"), re.split("[=:]", text), strict=True))
            for text in document.get("nodeTaints", [])
        ]
        provider_id = "azure://" + (resource if self.contrary else resource.replace("MC_Lab", "mc_lab"))
        version = document["currentOrchestratorVersion"]
        self.start_machine(
            pool,
            name,
            provider_id,
            zone,
            version,
            document["vmSize"],
            labels | document.get("nodeLabels", {}),
            taints,
        )

    def create(self, name: str, given: Json) -> str:
        """This and the other writes give their operation's id."""
        if not re.fullmatch("[a-z][a-z0-9]{0,11}", name):
            raise _invalid(f"The value of parameter agentPoolProfile.name is invalid: {name}")
        type_ = next((known for known in self.cores if known.lower() == given["vmSize"].lower()), None)
        if type_ is None:
            raise RefusalError(
                400, "VMSizeNotSupported", f"Virtual Machine size {given['vmSize']} is not supported"
            )
        version = given.get("orchestratorVersion") or self.version
        if not self.version.startswith(version) and version > self.version:
            raise RefusalError(
                400, "NodePoolMcVersionIncompatible", "The pool's version is above the control plane's"
            )
        has_local_disk = "ds" in type_
        if given.get("osDiskType") == "Ephemeral" and not has_local_disk:
            raise RefusalError(
                400, "VMCannotFitEphemeralOSDisk", f"{type_} has no room for an ephemeral OS disk"
            )
        defaults: Json = {
            "osDiskSizeGB": 150 if has_local_disk else 128,
            "osDiskType": "Ephemeral" if has_local_disk else "Managed",
            "kubeletDiskType": "OS",
            "workloadRuntime": "OCIContainer",
            "maxPods": 30,
            "type": "VirtualMachineScaleSets",
            "enableAutoScaling": False,
            "scaleDownMode": "Delete",
            "powerState": {"code": "Running"},
            "enableNodePublicIP": False,
            "enableEncryptionAtHost": False,
            "enableUltraSSD": False,
            "enableFIPS": False,
            "osType": "Linux",
            "osSKU": "Ubuntu",
            "nodeImageVersion": "AKSUbuntu-2204gen2containerd-202612.01.0",
            "upgradeSettings": {}
            if given.get("scaleSetPriority") == "Spot"
            else {"maxSurge": "10%", "maxUnavailable": "0"},
            "securityProfile": {"enableVTPM": False, "enableSecureBoot": False},
        }
        current = self.version if self.version.startswith(version) else version
        stamps: Json = {
            "vmSize": type_,
            "orchestratorVersion": version,
            "currentOrchestratorVersion": current,
        }
        document = (
            defaults | {key: value for key, value in given.items() if value not in (None, "", [])} | stamps
        )
        if document.get("scaleSetPriority") == "Spot":
            document = {"scaleSetEvictionPolicy": "Delete", "spotMaxPrice": -1.0, **document}
            document["nodeLabels"] = document.get("nodeLabels", {}) | {SPOT_KEY: "spot"}
            document["nodeTaints"] = sorted({*document.get("nodeTaints", []), f"{SPOT_KEY}=spot:NoSchedule"})
        pool = Pool(name, name, document)
        self._check(pool, document)
        self.all.append(pool)
        return self._resize(pool, document.pop("count"), "Creating")

    def update(self, pool: Pool, given: Json) -> str:
        self._require_free(pool)
        before = self.view_of(pool)["properties"]
        if "nodeImageVersion" in given:
            self.violations.append("a PUT with nodeImageVersion asks for a rollback")
        changed = {key for key, value in given.items() if key not in _READ_ONLY and value != before.get(key)}
        if rolled := changed - _IN_PLACE:
            self.violations.append(f"AKS refuses, or drains the pool by itself, for a new {sorted(rolled)}")
            raise RefusalError(400, "PropertyChangeNotAllowed", f"Changing {sorted(rolled)} is not allowed")
        after = copy.deepcopy(
            {key: value for key, value in before.items() if key not in ("minCount", "maxCount")} | given
        )
        autoscaled = before["enableAutoScaling"] or after["enableAutoScaling"]
        if "count" in changed and autoscaled and after["count"] != len(pool.members):
            raise RefusalError(
                400, "OperationNotAllowed", "Cannot manually scale a pool whose autoscaler is or gets enabled"
            )
        if before["mode"] == "System" and after["mode"] != "System":
            self._require_other_system_pool(pool)
        self._check(pool, after)
        count = after.pop("count")
        self.stale_counts.pop(pool.name, None)
        self.relabel(pool, before.get("nodeLabels", {}), after.get("nodeLabels", {}))
        pool.document = after
        ignores_count = after["enableAutoScaling"] and not self.contrary
        return self._resize(pool, len(pool.members) if ignores_count else count, "Updating")

    def delete_machines(self, pool: Pool, names: list[str]) -> str:
        self._require_free(pool)
        if unknown := set(names) - set(pool.nodes):
            raise _invalid(f"Cannot find any valid machines to delete: {sorted(unknown)}")
        least = (self.bounds_of(pool) or (int(pool.document["mode"] == "System"), 0))[0]
        if len(pool.members) - len(names) < least:
            raise RefusalError(400, "OperationNotAllowed", "The pool would have fewer nodes than its minimum")
        going = [member for member in pool.members if member.machine.name in names]
        return self._operate(pool, "DeletingMachines", lambda: self.stop_machines(pool, going))

    def delete(self, pool: Pool) -> str:
        if pool.operations:
            self.violations.append("a delete displaced a running operation")
        self._require_free(pool)
        if pool.document["mode"] == "System":
            self._require_other_system_pool(pool)

        def finish() -> None:
            self.stop_machines(pool, pool.members)
            self.all.remove(pool)

        return self._operate(pool, "Deleting", finish)

    def _check(self, pool: Pool, properties: Json) -> None:
        count, tags = properties["count"], properties.get("tags") or {}
        if len(tags) > 50 or any(re.search(r"[<>%&\\?/]", name) for name in tags):
            raise RefusalError(400, "InvalidTagNameCharacters", "A tag's name has a reserved character")
        if properties["enableAutoScaling"] and not properties["minCount"] <= count <= properties["maxCount"]:
            raise _invalid("The current node count must be included in the autoscaling range")
        if not properties["enableAutoScaling"] and (properties.get("minCount") or properties.get("maxCount")):
            raise _invalid("minCount and maxCount need enableAutoScaling")
        if properties.get("scaleSetPriority") == "Spot" and properties.get("upgradeSettings", {}).get(
            "maxSurge"
        ):
            raise _invalid("Spot pools can't set max surge")
        if properties["mode"] == "System" and count < 1:
            raise _invalid("A system pool needs a node")
        added = max(0, count - len(pool.members))
        if added and self.cores_in_use() + added * self.cores[properties["vmSize"]] > self.core_quota:
            raise RefusalError(
                409, "OperationNotAllowed", "Operation results in exceeding the approved cores quota"
            )
        if (
            "vnetSubnetID" in properties
            and self.addresses_in_use() + added * (properties["maxPods"] + 1) > self.subnet_size
        ):
            raise RefusalError(400, "InsufficientSubnetSize", "Pre-allocated IPs exceed those of the subnet")

    def _require_free(self, pool: Pool) -> None:
        if pool.operations or self.is_busy():
            raise RefusalError(
                409,
                "EtagMismatch" if self.contrary else "OperationNotAllowed",
                "Another operation is running",
            )

    def _require_other_system_pool(self, pool: Pool) -> None:
        if not any(other is not pool and other.document["mode"] == "System" for other in self.all):
            raise RefusalError(400, "OperationNotAllowed", "There has to be at least one system agent pool")

    def _resize(self, pool: Pool, count: int, state: str) -> str:
        if count < len(pool.members):
            self.remove_unasked(pool, pool.members[count:], "a PUT had a lower count")
        while len(pool.members) < count:
            self.add_member(pool)
        return self._operate(pool, state, lambda: None)

    def _operate(self, pool: Pool, state: str, effect: Callable[[], None]) -> str:
        id_ = str(uuid.uuid4())
        self.operations[id_] = {"name": id_, "status": "InProgress"}
        pool.document |= {"provisioningState": state, "eTag": str(uuid.uuid4())}
        failure, self.next_failure = self.next_failure, ""

        def finish() -> None:
            effect()
            ending = "Failed" if failure else "Succeeded"
            pool.document["provisioningState"] = self.operations[id_]["status"] = ending
            if failure:
                self.operations[id_]["error"] = {"code": "AllocationFailed", "message": failure}

        self.later(pool, finish)
        return id_
