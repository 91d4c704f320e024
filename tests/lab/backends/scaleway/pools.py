"""What Kapsule does with pools."""

import uuid
from typing import ClassVar

from lab.loop import Json, timestamp
from lab.managed.cloud import ManagedCloud, Member, Pool, RefusalError

REGION = "fr-par"
CLUSTER_ID = "5ca1e3a7-0000-4000-8000-000000000001"
_SECURITY_GROUP = "5ca1e3a7-0000-4000-8000-000000000002"
_ON_CREATE = {
    "name",
    "node_type",
    "zone",
    "container_runtime",
    "placement_group_id",
    "root_volume_type",
    "root_volume_size",
}
_ON_CREATE |= {"public_ip_disabled", "labels", "taints", "startup_taints", "private_network_id", "user_data"}
_IN_PLACE = {
    "autoscaling",
    "size",
    "min_size",
    "max_size",
    "autohealing",
    "tags",
    "kubelet_args",
    "upgrade_policy",
}
_IN_PLACE |= {"security_group_id", "max_termination_grace_period"}


def _invalid(argument: str, reason: str) -> RefusalError:
    return RefusalError(400, "invalid_arguments", f"{argument}: {reason}")


def _given(body: Json) -> Json:
    return {
        key: _given(value) if isinstance(value, dict) else value
        for key, value in body.items()
        if value is not None
    }


class Pools(ManagedCloud):
    block = "scaleway"
    cores: ClassVar = {"PRO2-XXS": 2, "PRO2-XS": 4, "POP2-4C-16G": 4, "GP1-XS": 4, "DEV1-M": 3}

    def with_id(self, id_: str) -> Pool:
        for pool in self.all:
            if pool.id == id_:
                return pool
        raise RefusalError(404, "not_found", f"pool {id_}")

    def type_named(self, name: str) -> str:
        for known in self.cores:
            if known == name.upper().replace("_", "-"):
                return known
        raise _invalid("node_type", "unknown")

    def has_local_storage(self, type_: str) -> bool:
        return type_.startswith(("DEV1", "GP1"))

    def view_of(self, pool: Pool) -> Json:
        status = pool.document.get("status") or ("scaling" if pool.operations else "ready")
        taints = pool.document["taints"][::-1] if self.contrary else pool.document["taints"]
        return pool.document | {"status": status, "size": len(pool.staying), "taints": taints}

    def import_id(self, pool: Pool) -> str:
        return f"{REGION}/{pool.id}"

    def bounds_of(self, pool: Pool) -> tuple[int, int] | None:
        document = pool.document
        return (document["min_size"], document["max_size"]) if document["autoscaling"] else None

    def native_pool(self, name: str, size: int, settings: Json) -> Pool:
        given = {
            "name": name,
            "node_type": next(iter(self.cores)),
            "size": size,
            "min_size": 1,
            "max_size": size,
        }
        return self.create(given | {"zone": f"{REGION}-1"} | settings)

    def add_member(self, pool: Pool) -> None:
        document = pool.document
        name = f"scw-dev-{pool.name[:17]}-{uuid.uuid4().hex[:6]}"
        labels = {"k8s.scaleway.com/pool-name": pool.name} | (
            {} if self.contrary else {"k8s.scaleway.com/pool": pool.id}
        )
        provider_id = f"scaleway://instance/{document['zone']}/{uuid.uuid4()}"
        type_ = self.type_named(document["node_type"])
        self.start_machine(
            pool,
            name,
            provider_id,
            document["zone"],
            document["version"],
            type_,
            labels | document["labels"],
            document["taints"],
        )

    def create(self, body: Json) -> Pool:
        given = self._fields(body, _ON_CREATE | _IN_PLACE)
        if any(pool.name == given["name"] for pool in self.all):
            raise _invalid("name", "pool name must be unique in the cluster")
        self._require_free(None)
        type_ = self.type_named(given["node_type"])
        volume = given.pop("root_volume_type", "default_volume_type")
        volume = volume.replace("default_volume_type", "l_ssd" if self.has_local_storage(type_) else "sbs_5k")
        if volume == "l_ssd" and not self.has_local_storage(type_):
            raise _invalid("root_volume_type", f"{type_} has no local storage")
        size = given.pop("size")
        defaults = {
            "region": REGION,
            "id": str(uuid.uuid4()),
            "cluster_id": CLUSTER_ID,
            "created_at": timestamp(),
            "updated_at": timestamp(),
            "version": self.version,
            "autoscaling": False,
            "min_size": size,
            "max_size": size,
            "container_runtime": "containerd",
            "autohealing": False,
            "tags": [],
            "placement_group_id": None,
            "kubelet_args": {},
            "root_volume_type": volume,
            "root_volume_size": (40 if volume == "l_ssd" else 20) * 10**9,
            "public_ip_disabled": False,
            "security_group_id": _SECURITY_GROUP,
            "labels": {},
            "taints": [],
            "startup_taints": [],
            "error_message": None,
        }
        policy = {"max_unavailable": 1, "max_surge": 0} | given.get("upgrade_policy", {})
        document = defaults | given | {"node_type": type_.lower().replace("-", "_"), "upgrade_policy": policy}
        pool = Pool(document["id"], document["name"], document)
        self._check(pool, document, size)
        self.all.append(pool)
        self._resize(pool, size)
        return pool

    def update(self, pool: Pool, body: Json) -> None:
        given = self._fields(body, _IN_PLACE)
        self._require_free(pool)
        size = given.pop("size", len(pool.staying))
        policy = pool.document["upgrade_policy"] | given.get("upgrade_policy", {})
        document = pool.document | given | {"upgrade_policy": policy}
        if self.contrary and document["autoscaling"] and size != len(pool.staying):
            raise _invalid("size", "cannot be set while autoscaling is on")
        self._check(pool, document, size)
        pool.document = document
        if size != len(pool.staying):
            self._resize(pool, size)

    def set_list(self, pool: Pool, key: str, body: Json) -> None:
        self._require_free(pool)
        value = self._fields(body, {key})[key]
        if key == "labels":
            self.relabel(pool, pool.document[key], value)
        pool.document[key] = value

    def delete_node(self, pool: Pool, member: Member) -> None:
        self._require_free(pool)
        if len(pool.staying) <= pool.document["min_size"] and (self.contrary or pool.document["autoscaling"]):
            raise RefusalError(412, "precondition_failed", "the pool is at its minimum size")
        member.leaving = True
        self.later(pool, lambda: self.stop_machines(pool, [member]))

    def delete(self, pool: Pool) -> None:
        self._require_free(pool)
        pool.document["status"] = "deleting"

        def finish() -> None:
            self.stop_machines(pool, pool.members)
            self.all.remove(pool)

        self.later(pool, finish)

    def _fields(self, body: Json, known: set[str]) -> Json:
        if unknown := body.keys() - known:
            self.violations.append(f"Kapsule has no fields {sorted(unknown)} here")
        return _given(body)

    def _check(self, pool: Pool, document: Json, size: int) -> None:
        if not document["min_size"] <= size <= document["max_size"] and (
            self.contrary or document["autoscaling"]
        ):
            raise _invalid("size", "must be between min_size and max_size")
        added = (size - len(pool.staying)) * self.cores[self.type_named(document["node_type"])]
        if added > 0 and self.cores_in_use() + added > self.core_quota:
            raise RefusalError(403, "quotas_exceeded", "compute_instances_type")

    def _require_free(self, pool: Pool | None) -> None:
        if self.is_busy() or (self.contrary and pool is not None and pool.operations):
            raise RefusalError(409, "transient_state", "pool")

    def _resize(self, pool: Pool, size: int) -> None:
        if size < len(pool.staying):
            self.remove_unasked(pool, pool.staying[size:], "it was given a lower size")
        while len(pool.staying) < size:
            self.add_member(pool)
        self.later(pool, lambda: None)
