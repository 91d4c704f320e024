"""One account's node groups. moto keeps them; this adds machines, time, health and tags. It never drains."""

import asyncio
import base64
import secrets
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from botocore import xform_name
from moto.eks.models import EKSBackend, Nodegroup

from lab.cluster import Cluster
from lab.eks.identity import REGION
from lab.eks.instance_types import instance_type
from lab.eks.spec import Refusal, model
from lab.loop import Json, Tasks, on_loop
from lab.machine import Machine

# For each node group moto would load all of its EC2, which stalls the lab's loop for seconds.
sys.modules["moto.ec2.models"] = None  # type: ignore[assignment]

CLUSTER = "dev"
SUBNETS = {"subnet-0a": REGION + "a", "subnet-0b": REGION + "b"}
LAUNCH_TEMPLATE = {"id": "lt-0123456789abcdef0", "name": "nodes"}
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
_PAGE = 1  # so that every list of two is paged
_OPERATION_SECONDS = 0.3


@dataclass(eq=False)
class Group:
    record: Nodegroup
    machines: list[Machine] = field(default_factory=list)
    target_groups: list[str] = field(default_factory=list)
    scaled_to: int | None = None  # in its Auto Scaling group, which EKS does not learn of at once

    @property
    def name(self) -> str:
        return self.record.nodegroup_name

    @property
    def nodes(self) -> list[str]:
        return sorted(machine.name for machine in self.machines)

    @property
    def scaling_group(self) -> str:
        return "eks-" + self.record.uuid

    @property
    def capacity(self) -> int:
        scaling = self.record.scaling_config
        wanted = scaling["desiredSize"] if self.scaled_to is None else self.scaled_to
        return int(min(max(wanted, scaling["minSize"]), scaling["maxSize"]))

    def view(self) -> Json:
        members = model("eks").shape_for("Nodegroup").members
        view = {key: _plain(getattr(self.record, xform_name(key), None)) for key in members}
        return {key: value for key, value in view.items() if value is not None} | {
            "nodegroupArn": self.record.arn
        }


class Groups:
    """A method that is named after an operation answers it."""

    def __init__(self, account: str, cluster: Cluster, tasks: Tasks) -> None:
        self.all: list[Group] = []
        self.version = "1.33"
        self.next_failure: Json | None = None  # the health issue with which the next new group fails
        self._cluster = cluster
        self._tasks = tasks
        self._updates: dict[str, Json] = {}
        self.moto = EKSBackend(REGION, account)
        self.node_role = f"arn:aws:iam::{account}:role/nodes"
        self.moto.create_cluster(CLUSTER, self.node_role, {})

    def describe_cluster(self, name: str) -> Json:
        authority = base64.b64encode(self._cluster.plane.authority.certificate.encode()).decode()
        found = self.moto.describe_cluster(name)
        access = {"endpoint": self._cluster.url, "certificateAuthority": {"data": authority}}
        return {"cluster": {"name": found.name, "status": found.status, "version": self.version, **access}}

    def list_nodegroups(self, cluster_name: str, next_token: str = "") -> Json:
        names = sorted(self.moto.describe_cluster(cluster_name).nodegroups)
        rest = [name for name in names if name >= next_token]
        return {"nodegroups": rest[:_PAGE]} | ({"nextToken": rest[_PAGE]} if rest[_PAGE:] else {})

    def describe_nodegroup(self, cluster_name: str, nodegroup_name: str) -> Json:
        return {"nodegroup": self._find(cluster_name, nodegroup_name).view()}

    @on_loop
    def create_nodegroup(self, **given: Any) -> Json:
        _check_bounds(given["scaling_config"])
        launch = given.get("launch_template")
        if launch and ("id" in launch) == ("name" in launch):
            raise Refusal(400, "InvalidParameterException", "Give the launch template's id or its name")
        update, repair = (
            given.pop("update_config", {"maxUnavailable": 1}),
            given.pop("node_repair_config", None),
        )
        defaults: Json = {
            "ami_type": "AL2023_x86_64_STANDARD",
            "release_version": f"{self.version}.3-20260101",
        }
        _check_image(defaults | given, self.version)
        record = self.moto.create_nodegroup(**defaults | given, version=self.version)
        record.update_config, record.node_repair_config = update, repair
        # moto invents these, where EKS leaves them out.
        vars(record).update(
            remote_access=given.get("remote_access"),
            disk_size=None if launch else given.get("disk_size", 20),
            launch_template=launch and LAUNCH_TEMPLATE | launch,
        )
        self.all.append(group := Group(record))
        failure, self.next_failure = self.next_failure, None

        def finish() -> None:
            if failure:
                record.status, record.health = "CREATE_FAILED", {"issues": [failure]}
            else:
                self._fit(group)

        self._operate(group, "CREATING", finish)
        return {"nodegroup": group.view()}

    @on_loop
    def update_nodegroup_config(self, cluster_name: str, nodegroup_name: str, **given: Any) -> Json:
        group = self._find(cluster_name, nodegroup_name)
        _require(group, "ACTIVE", "DEGRADED")
        _check_bounds(group.record.scaling_config | given.get("scaling_config", {}))
        update = self.moto.update_nodegroup_config(cluster_name, nodegroup_name, **given)
        if "desiredSize" in given.get("scaling_config", {}):
            group.scaled_to = None
        self._updates[update["id"]] = update = {"id": update["id"], "status": "InProgress", "errors": []}

        def finish() -> None:
            self._fit(group)
            update["status"] = "Successful"

        self._operate(group, "UPDATING", finish)
        return {"update": dict(update)}

    def describe_update(self, name: str, update_id: str, nodegroup_name: str) -> Json:
        self._find(name, nodegroup_name)
        return {"update": self._updates[update_id]}

    def delete_nodegroup(self, cluster_name: str, nodegroup_name: str) -> Json:
        group = self._find(cluster_name, nodegroup_name)
        _require(group, "ACTIVE", "DEGRADED", "CREATE_FAILED")

        def finish() -> None:
            for machine in group.machines:
                self._cluster.nodes.stop(machine.name)
            self.moto.delete_nodegroup(cluster_name, nodegroup_name)
            self.all.remove(group)

        self._operate(group, "DELETING", finish)
        return {"nodegroup": group.view()}

    def tag_resource(self, resource_arn: str, tags: dict[str, str]) -> Json:
        self._tags(resource_arn).update(tags)
        return {}

    def untag_resource(self, resource_arn: str, tag_keys: list[str]) -> Json:
        for key in tag_keys:
            self._tags(resource_arn).pop(key, None)
        return {}

    @on_loop
    def autoscale(self, group: Group, size: int) -> None:
        """As Cluster Autoscaler does."""
        group.scaled_to = size
        self._fit(group)

    def _tags(self, arn: str) -> dict[str, str]:
        for group in self.all:
            if group.record.arn == arn:
                return group.record.tags
        raise Refusal(404, "NotFoundException", f"No resource {arn}")

    def _find(self, cluster_name: str, name: str) -> Group:
        record = self.moto.describe_nodegroup(cluster_name, name)
        return next(group for group in self.all if group.record is record)

    def _operate(self, group: Group, status: str, finish: Callable[[], None]) -> None:
        async def work() -> None:
            await asyncio.sleep(_OPERATION_SECONDS)
            group.record.status = "ACTIVE"
            finish()

        group.record.status = status
        self._tasks.spawn(work())

    def _fit(self, group: Group) -> None:
        """Scaling down takes the oldest machines, whatever runs on them."""
        size = group.capacity
        while len(group.machines) > size:
            self._cluster.nodes.stop(group.machines.pop(0).name)
        while len(group.machines) < size:
            group.machines.append(_machine(group, len(self._cluster.nodes.machines) + 1))
            self._cluster.nodes.start(group.machines[-1])


def _require(group: Group, *statuses: str) -> None:
    if group.record.status not in statuses:
        raise Refusal(409, "ResourceInUseException", f"Node group {group.name} is {group.record.status}")


def _check_bounds(scaling: Json) -> None:
    if not scaling["minSize"] <= scaling["desiredSize"] <= scaling["maxSize"]:
        raise Refusal(400, "InvalidParameterException", f"The desired size is out of bounds: {scaling}")


def _check_image(given: Json, version: str) -> None:
    image, release = given["ami_type"], given["release_version"]
    for name in given.get("instance_types", ()):
        if image != "CUSTOM" and instance_type(name).arm != ("ARM_64" in image):
            raise Refusal(400, "InvalidParameterException", f"{name} does not suit the amiType {image}")
    if image.startswith("AL2") and not release.startswith(version + "."):
        raise Refusal(400, "InvalidParameterException", f"Release {release} is not for Kubernetes {version}")


def _plain(value: Any) -> Any:
    return int(value.timestamp()) if isinstance(value, datetime) else value


def _machine(group: Group, number: int) -> Machine:
    record, id_ = group.record, "i-0" + secrets.token_hex(8)
    # Zones are kept even, but nothing promises that the first subnet comes first.
    zone = SUBNETS[record.subnets[-1 - len(group.machines) % len(record.subnets)]]
    type_ = instance_type(record.instance_types[0])
    labels = {
        **dict.fromkeys(("kubernetes.io/arch", "beta.kubernetes.io/arch"), "arm64" if type_.arm else "amd64"),
        "eks.amazonaws.com/nodegroup": group.name,
        "eks.amazonaws.com/capacityType": record.capacity_type,
        "node.kubernetes.io/instance-type": record.instance_types[0],
        "topology.kubernetes.io/region": REGION,
        "topology.kubernetes.io/zone": zone,
    }
    return Machine(
        id=id_,
        name=f"ip-10-0-0-{number}.{REGION}.compute.internal",
        provider_id=f"aws:///{zone}/{id_}",
        kubelet_version=f"v{record.version}.3-eks-113cf36",
        cpus=type_.cpus,
        memory=type_.gib << 30,
        max_pods=type_.max_pods,
        address=f"10.0.0.{number}",
        labels=labels | record.labels,
        taints=[taint | {"effect": _EFFECTS[taint["effect"]]} for taint in record.taints],
    )
