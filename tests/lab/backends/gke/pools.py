"""What GKE does with node pools, and Compute Engine with their instance groups."""

import copy
import re
import secrets
from collections import Counter
from collections.abc import Callable
from typing import ClassVar

from lab.cluster import Cluster
from lab.harness import Lab
from lab.loop import Json
from lab.managed.cloud import ManagedCloud, Member, Pool, RefusalError
from lab.pulumi import merged

PROJECT, REGION, CLUSTER = "lab", "europe-west1", "dev"
ZONES = [f"{REGION}-b", f"{REGION}-c"]
SCOPES = "https://www.googleapis.com/auth/"
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
_NAMES = {"name", "etag", "nodePoolId"}


def _invalid(message: str) -> RefusalError:
    return RefusalError(400, "INVALID_ARGUMENT", message)


class NodePools(ManagedCloud):
    block = "gke"
    cores: ClassVar = {
        "e2-standard-2": 2,
        "e2-standard-4": 4,
        "e2-highmem-4": 4,
        "n1-standard-4": 4,
        "n4-standard-4": 4,
        "g2-standard-4": 4,
    }

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        super().__init__(lab, cluster)
        self.has_release_channel = False
        self.pod_range_prefix = 14
        self.operations: dict[str, Json] = {}

    @property
    def full_version(self) -> str:
        return self.version + "-gke.1014001"

    def named(self, name: str) -> Pool:
        for pool in self.all:
            if pool.name == name:
                return pool
        raise RefusalError(404, "NOT_FOUND", f'Not found: node pool "{name}" not found.')

    def group_name_of(self, pool: Pool) -> str:
        return f"gke-{CLUSTER}-{pool.name}-grp"

    def with_group(self, name: str, zone: str) -> Pool:
        for pool in self.all:
            if self.group_name_of(pool) == name and zone in pool.document["locations"]:
                return pool
        raise RefusalError(404, "notFound", f"The resource '{name}' was not found")

    def addresses_in_use(self) -> int:
        sizes = (
            (len(pool.members), int(pool.document["maxPodsConstraint"]["maxPodsPerNode"]))
            for pool in self.all
        )
        return sum(nodes << (2 * pods - 1).bit_length() for nodes, pods in sizes)

    def view_of(self, pool: Pool) -> Json:
        zones = "https://www.googleapis.com/compute/v1/projects/lab/zones"
        urls = [
            f"{zones}/{zone}/instanceGroupManagers/{self.group_name_of(pool)}"
            for zone in pool.document["locations"]
        ]
        share = round(self.addresses_in_use() / 2 ** (32 - self.pod_range_prefix), 4)
        network = {"podIpv4CidrBlock": f"10.8.0.0/{self.pod_range_prefix}", "podIpv4RangeUtilization": share}
        return merged(pool.document, {"instanceGroupUrls": urls, "networkConfig": network})

    def import_id(self, pool: Pool) -> str:
        return f"{PROJECT}/{REGION}/{CLUSTER}/{pool.name}"

    def bounds_of(self, pool: Pool) -> tuple[int, int] | None:
        given, zones = pool.document.get("autoscaling", {}), len(pool.document["locations"])
        if not given.get("enabled"):
            return None
        least = given.get("totalMinNodeCount") or given.get("minNodeCount", 0) * zones
        return least, given.get("totalMaxNodeCount") or given["maxNodeCount"] * zones

    def native_pool(self, name: str, size: int, settings: Json) -> Pool:
        given = {
            "name": name,
            "initialNodeCount": size // len(ZONES),
            "config": {"machineType": next(iter(self.cores))},
        }
        self.create(merged(given, settings))
        return self.named(name)

    def add_member(self, pool: Pool, zone: str = "", name: str = "") -> None:
        config = pool.document["config"]
        zone = zone or min(
            pool.document["locations"], key=Counter(member.zone for member in pool.members).__getitem__
        )
        name = name or f"gke-{CLUSTER}-{pool.name}-{secrets.token_hex(3)}"
        labels = {"cloud.google.com/gke-nodepool": pool.name, "topology.gke.io/zone": zone}
        labels |= {"cloud.google.com/gke-spot": "true"} if config.get("spot") else {}
        taints = [taint | {"effect": _EFFECTS[taint["effect"]]} for taint in config.get("taints", [])]
        provider_id = f"gce://{'1234567' if self.contrary else PROJECT}/{zone}/{name}"
        self.start_machine(
            pool,
            name,
            provider_id,
            zone,
            pool.document["version"],
            config["machineType"],
            labels | config.get("labels", {}),
            taints,
        )

    def create(self, given: Json) -> Json:
        """This and the other writes give their operation."""
        self._require_free()
        name, type_ = given["name"], given["config"]["machineType"]
        if not re.fullmatch("[a-z]([-a-z0-9]{0,37}[a-z0-9])?", name):
            raise _invalid("Node_pool.name must be less than 40 characters, of lower case, digits and dashes")
        if any(pool.name == name for pool in self.all):
            raise RefusalError(409, "ALREADY_EXISTS", f'Already exists: node pool "{name}"')
        if type_ not in self.cores:
            raise _invalid(f'Machine type "{type_}" does not exist')
        if given.get("networkConfig", {}).get("podIpv4CidrBlock") or given["config"].get("nodeImageConfig"):
            raise _invalid("podIpv4CidrBlock needs createPodRange, and nodeImageConfig a custom image type")
        pool = Pool(name, name, self._stamped(given))
        self._check(pool.document)
        count = pool.document.get("initialNodeCount", 0)
        self.all.append(pool)
        if (
            self.cores_in_use() + count * len(pool.document["locations"]) * self.cores[type_]
            > self.core_quota
        ):
            self.all.remove(pool)
            raise RefusalError(403, "PERMISSION_DENIED", "Insufficient regional quota to satisfy request")
        for zone in pool.document["locations"] * count:
            self.add_member(pool, zone)
        return self._operate(pool, "PROVISIONING", lambda: None)

    def update(self, pool: Pool, given: Json) -> Json:
        self._require_free()
        if (given.get("etag") or pool.document["etag"]) != pool.document["etag"]:
            raise RefusalError(409, "ABORTED", "The etag does not match")
        changes = {key: value for key, value in given.items() if key not in _NAMES}
        if len(changes) != 1:
            raise _invalid("Exactly one field must be updated at a time")
        ((key, value),) = changes.items()
        document = copy.deepcopy(pool.document)
        if key == "labels":
            document["config"]["labels"] = value.get("labels", {})
        elif key in ("autoscaling", "management", "upgradeSettings"):
            document[key] = value
        else:
            self.violations.append(f"GKE drains the pool by itself for an update of {key}")
        self._check(document)
        self.relabel(pool, pool.document["config"].get("labels", {}), document["config"].get("labels", {}))
        pool.document = document
        return self._operate(pool, "RECONCILING", lambda: None)

    def delete(self, pool: Pool) -> Json:
        self._require_free()

        def finish() -> None:
            self.stop_machines(pool, pool.members)
            self.all.remove(pool)

        return self._operate(pool, "STOPPING", finish)

    def create_instances(self, pool: Pool, zone: str, names: list[str]) -> Json:
        if any(member.machine.name in names for member in pool.members):
            raise RefusalError(409, "alreadyExists", "An instance of that name already exists")
        for name in names:
            if self.cores_in_use() + self.cores[pool.document["config"]["machineType"]] > self.core_quota:
                raise RefusalError(403, "quotaExceeded", "Quota 'CPUS' exceeded")
            self.add_member(pool, zone, name)
        return self._group_operation(pool)

    def delete_instances(self, pool: Pool, zone: str, urls: list[str]) -> Json:
        going: list[Member] = [
            m
            for m in pool.staying
            if any(url.endswith(f"zones/{zone}/instances/{m.machine.name}") for url in urls)
        ]
        if len(going) != len(urls) or any(member.zone != zone for member in going):
            raise RefusalError(
                400, "invalid", "An instance is not a member of the group, or is already being deleted"
            )
        for member in going:
            member.leaving = True
        self.later(pool, lambda: self.stop_machines(pool, going))
        return self._group_operation(pool, "DONE")  # before the machines are gone

    def _stamped(self, given: Json) -> Json:
        config, type_ = given["config"], given["config"]["machineType"]
        disk = config.get("diskType") or ("hyperdisk-balanced" if type_.startswith("n4") else "pd-balanced")
        size = config.get("diskSizeGb") or 100
        if (
            type_.startswith("n4") != disk.startswith("hyperdisk")
            or {"diskType", "sizeGb"} & config.get("bootDisk", {}).keys()
        ):
            raise _invalid(f"Disk type {disk} does not suit {type_}, or bootDisk names it too")
        defaults = {
            "config": {
                "imageType": "COS_CONTAINERD",
                "serviceAccount": "default",
                "metadata": {"disable-legacy-endpoints": "true"},
                "kubeletConfig": {"maxParallelImagePulls": 2},
                "resourceLabels": {},
                "windowsNodeConfig": {},
            },
            "locations": ZONES,
            "version": self.full_version,
            "maxPodsConstraint": {"maxPodsPerNode": "110"},
            "networkConfig": {
                "podRange": "pods",
                "subnetwork": f"projects/lab/regions/{REGION}/subnetworks/nodes",
            },
            "upgradeSettings": {"strategy": "SURGE"},
        }
        document = merged(defaults, {key: value for key, value in given.items() if value not in ("", [])})
        document.setdefault("management", {"autoRepair": True, "autoUpgrade": True})
        document["upgradeSettings"] |= {} if "upgradeSettings" in given else {"maxSurge": 1}
        document["config"].setdefault("shieldedInstanceConfig", {"enableIntegrityMonitoring": True})
        scopes = {*config.get("oauthScopes", []), SCOPES + "logging.write", SCOPES + "monitoring"}
        model = {"goog-gke-node-pool-provisioning-model": "spot" if config.get("spot") else "on-demand"}
        stamps = {
            "diskType": disk,
            "diskSizeGb": size,
            "bootDisk": {"diskType": disk, "sizeGb": str(size)},
            "resourceLabels": model,
            "oauthScopes": sorted(scopes, reverse=True),
            "effectiveCgroupMode": "EFFECTIVE_CGROUP_MODE_V2",
            "nodeImageConfig": {"image": f"gke-{self.version}-cos"},
        }
        gpu_taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}
        if config.get("accelerators") and gpu_taint not in config.get("taints", []):
            stamps["taints"] = [*config.get("taints", []), gpu_taint]
        return merged(document, {"config": stamps, "podIpv4CidrSize": 24})

    def _check(self, document: Json) -> None:
        if sum(len(key + value) for key, value in document["config"].get("labels", {}).items()) > 1024:
            raise _invalid("The labels are longer than 1,024 characters")
        if self.has_release_channel and not document["management"].get("autoUpgrade"):
            raise _invalid("Auto_upgrade must be true when the cluster is in a release channel")
        for accelerator in document["config"].get("accelerators", []):
            if not {"acceleratorType", "acceleratorCount"} <= accelerator.keys():
                raise _invalid("An accelerator needs a type and a count")
        scaling = document.get("autoscaling", {})
        if scaling.get("maxNodeCount") and scaling.get("totalMaxNodeCount"):
            raise _invalid("The total bounds exclude those for each zone")

    def _require_free(self) -> None:
        changing = [pool for pool in self.all if pool.document["status"] not in ("RUNNING", "ERROR")]
        if self.is_busy() or changing:
            raise RefusalError(
                400, "FAILED_PRECONDITION", "Cluster is running incompatible operation operation-1."
            )

    def _new_operation(self, status: str) -> Json:
        name = f"operation-{secrets.token_hex(8)}"
        self.operations[name] = {"name": name, "status": status}
        return self.operations[name]

    def _group_operation(self, pool: Pool, status: str = "RUNNING") -> Json:
        operation = self._new_operation(status)
        self.later(pool, lambda: operation.update(status="DONE"))
        return operation

    def _operate(self, pool: Pool, status: str, effect: Callable[[], None]) -> Json:
        operation = self._new_operation("RUNNING")
        pool.document |= {"status": status, "etag": secrets.token_hex(8)}
        failure, self.next_failure = self.next_failure, ""

        def finish() -> None:
            effect()
            pool.document["status"] = "ERROR" if failure else "RUNNING"
            operation.update(
                {"status": "DONE"} | ({"error": {"code": 8, "message": failure}} if failure else {})
            )

        self.later(pool, finish)
        return operation
