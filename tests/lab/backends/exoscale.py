"""Exoscale SKS, for the contract suite."""

from lab.backends.contract import Backend, PoolView
from lab.cluster import Cluster
from lab.faults import Call
from lab.harness import Lab
from lab.loop import Json


class Adapter(Backend):
    example = "exoscale-yaml"
    shrinks_in_place = True

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        self._cloud = lab.cloud
        self._sks = lab.cloud.add_cluster(cluster, "dev", "1.33")

    def environment(self) -> dict[str, str]:
        return self._cloud.environment()

    def config(self) -> Json:
        return {"clusterId": self._sks.id, "instanceType": "standard.medium"}

    def other_machines(self, turn: int) -> Json:
        return {"instanceType": ("standard.large", "standard.huge", "standard.extra-large")[turn]}

    def pools(self) -> list[PoolView]:
        return [PoolView(pool.id, pool.nodes, pool.state == "running") for pool in self._sks.pools]

    def add_native_pool(self, name: str, size: int) -> str:
        return f"{self._sks.id}/{self._cloud.add_pool(self._sks, name, size).id}@{self._sks.zone}"

    def writes(self) -> list[Call]:
        return self._cloud.faults.writes()

    def problems(self) -> list[str]:
        return []  # the lab reports those of its own cloud

    def close(self) -> None:
        """The lab closes its own cloud."""
