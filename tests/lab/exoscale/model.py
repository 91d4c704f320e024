"""The stand-in's resources, and how the API shows them."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field

from lab.cluster import Cluster
from lab.exoscale.security_groups import SecurityGroup
from lab.loop import Json, timestamp
from lab.machine import Machine

ZONES = ("ch-gva-2", "ch-dk-2", "de-fra-1", "de-muc-1", "at-vie-1", "at-vie-2", "bg-sof-1", "hr-zag-1")
VERSIONS = ("1.35.2", "1.34.3", "1.33.4", "1.32.9")


def new_id() -> str:
    return str(uuid.uuid4())


def newest_patch(version: str) -> str:
    minor = version.removeprefix("v").split(".")[:2]
    return next((known for known in VERSIONS if known.split(".")[:2] == minor), version)


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class InstanceType:
    family: str
    size: str
    cpus: int
    gib: int
    authorized: bool = True

    @property
    def name(self) -> str:
        return f"{self.family}.{self.size}"

    @property
    def id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, self.name))

    def view(self) -> Json:
        shape = {"family": self.family, "size": self.size, "cpus": self.cpus, "memory": self.gib << 30}
        return {"id": self.id, **shape, "authorized": self.authorized, "zones": list(ZONES)}


INSTANCE_TYPES = (
    InstanceType("standard", "micro", 1, 1),
    InstanceType("standard", "small", 2, 2),
    InstanceType("standard", "medium", 2, 4),
    InstanceType("standard", "large", 4, 8),
    InstanceType("standard", "extra-large", 4, 16),
    InstanceType("standard", "huge", 8, 32),
    InstanceType("cpu", "extra-large", 8, 16),
    InstanceType("memory", "extra-large", 2, 16),
    InstanceType("standard", "titan", 16, 128, authorized=False),
)


def instance_type(name_or_id: str) -> InstanceType:
    for candidate in INSTANCE_TYPES:
        if name_or_id in (candidate.name, candidate.id):
            return candidate
    raise Refusal(404, "Instance type not found")


@dataclass(eq=False)
class Account:
    name: str
    id: str = field(default_factory=new_id)
    key: str = field(default_factory=lambda: "EXO" + uuid.uuid4().hex[:24])
    secret: str = field(default_factory=lambda: uuid.uuid4().hex)
    instance_quota: int = 100  # -1: unlimited
    forbidden: set[str] = field(default_factory=set)  # operation ids that its IAM role denies
    anti_affinity_groups: dict[str, str] = field(default_factory=dict)  # id to name
    security_groups: dict[str, SecurityGroup] = field(default_factory=dict)  # by id


@dataclass(eq=False)
class Instance:
    machine: Machine
    pool: Pool = field(repr=False)
    settings: Json  # the pool's, when this instance was made
    template_id: str
    state: str = "running"
    created_at: str = field(default_factory=timestamp)

    def summary(self) -> Json:
        return {
            "id": self.machine.id,
            "name": self.machine.name,
            "state": self.state,
            "public-ip": self.machine.address,
            "public-ip-assignment": self.settings["public-ip-assignment"],
            "instance-type": self.settings["instance-type"],
            "security-groups": self.settings["security-groups"],
            "private-networks": self.settings["private-networks"],
            "template": {"id": self.template_id},
            "manager": {"type": "instance-pool", "id": self.pool.instance_pool_id},
            "created-at": self.created_at,
        }

    def view(self) -> Json:
        details = ("disk-size", "anti-affinity-groups", "deploy-target")
        return self.summary() | {key: self.settings[key] for key in details if key in self.settings}


@dataclass(eq=False)
class Pool:
    cluster: SksCluster = field(repr=False)
    settings: Json  # the writable fields, under the API's names
    size: int
    version: str
    state: str = "creating"
    id: str = field(default_factory=new_id)
    instance_pool_id: str = field(default_factory=new_id)
    instances: list[Instance] = field(default_factory=list, repr=False)
    created_at: str = field(default_factory=timestamp)

    @property
    def name(self) -> str:
        return str(self.settings["name"])

    @property
    def nodes(self) -> list[str]:
        return sorted(instance.machine.name for instance in self.instances)

    @property
    def template_id(self) -> str:
        pinned = self.settings.get("template", {}).get("id")
        return str(pinned or uuid.uuid5(uuid.NAMESPACE_OID, self.version))

    def view(self) -> Json:
        return self.settings | {
            "id": self.id,
            "state": self.state,
            "size": self.size,
            "version": self.version,
            "template": {"id": self.template_id},
            "template-selection": "pinned" if "template" in self.settings else "auto",
            "instance-pool": {"id": self.instance_pool_id},
            "created-at": self.created_at,
        }

    def instance_pool_view(self) -> Json:
        scaling = "scaling-up" if self.size > len(self.instances) else "scaling-down"
        states = {
            "creating": "creating",
            "updating": "updating",
            "deleting": "destroying",
            "scaling": scaling,
        }
        shared = ("instance-type", "disk-size", "instance-prefix", "security-groups", "anti-affinity-groups")
        return {
            "id": self.instance_pool_id,
            "name": f"nodepool-{self.name}"[:255],
            "state": states.get(self.state, "running"),
            "manager": {"type": "sks-nodepool", "id": self.id},
            "template": {"id": self.template_id},
            "instances": [{"id": instance.machine.id} for instance in self.instances],
            **{key: self.settings[key] for key in shared},
            **({"size": self.size} if self.size else {}),  # the document allows no zero here
        }


@dataclass(eq=False)
class SksCluster:
    name: str
    zone: str
    version: str
    account: Account
    kubernetes: Cluster = field(repr=False)
    default_security_group: str | None = None
    has_empty_pool_list: bool = True  # the vendor does not say whether `nodepools` is always there
    state: str = "running"
    id: str = field(default_factory=new_id)
    pools: list[Pool] = field(default_factory=list)

    def view(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "state": self.state,
            "version": self.version,
            "level": "pro",
            "cni": "calico",
            "auto-upgrade": False,
            "addons": ["exoscale-cloud-controller"],
            "endpoint": self.kubernetes.url,
            "default-security-group-id": self.default_security_group,
        } | (
            {"nodepools": [pool.view() for pool in self.pools]}
            if self.pools or self.has_empty_pool_list
            else {}
        )
