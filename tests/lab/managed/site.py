"""A managed cloud's stand-in with its cluster, and a stack whose pool lives there."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from lab import workloads
from lab.backends import contract
from lab.harness import QUICK_ROLLOUT, Lab
from lab.loop import Json
from lab.managed.cloud import ManagedCloud, Pool
from lab.process import Run
from lab.pulumi import POOL_TYPE, Stack
from lab.witness import Report

CLOUDS = ("aks", "gke", "scaleway")


class Site:
    def __init__(self, lab: Lab, cloud: ManagedCloud) -> None:
        self.lab, self.cloud, self.cluster = lab, cloud, cloud.cluster
        self.types = list(cloud.cores)

    @cached_property
    def stack(self) -> Stack:
        """Not yet deployed. Its resource `workers` has two of the cloud's smallest machines."""
        block = self.cloud.location() | {"instanceType": self.types[0]}
        pool = {"size": 2, "version": "v1.33", self.cloud.block: block, "rollout": QUICK_ROLLOUT}
        stack = self.lab.project({"resources": {"workers": {"type": POOL_TYPE, "properties": pool}}}).stack(
            "dev"
        )
        stack.env = self.cloud.environment()
        return stack

    def edit_block(self, **fields: Any) -> None:
        changes: dict[str, Any] = {self.cloud.block: fields}
        self.stack.edit(**changes)

    def add_native_pool(self, size: int = 2, settings: Json | None = None) -> str:
        """Gives its import id, once its nodes are there."""
        import_id = self.cloud.add_native_pool("workers", size, settings)
        self.cluster.wait_for_nodes(self.cloud.all[-1].nodes)
        return import_id

    def serve(self) -> Pool:
        """Deploys the stack, and workloads on it."""
        self.stack.up()
        self.cluster.deploy(*workloads.small())
        return self.settled()

    def settled(self) -> Pool:
        (pool,) = self.cloud.all
        assert not self.cluster.leftovers()
        assert set(self.cluster.placement().values()) <= set(pool.nodes)
        return pool

    def up_under_load(self, ok: bool = True) -> tuple[Run, Report]:
        """Asserts that no request fails, and that no workload is ever short of a pod."""
        with self.cluster.witness() as seen:
            run = self.stack.up(ok=ok)
        seen.assert_no_failed_request()
        assert not seen.shortfall
        return run, seen


@contextmanager
def site_of(lab: Lab, name: str) -> Iterator[Site]:
    """At its end, asserts that every request kept to the vendor's API."""
    with closing(contract.start(name, lab, lab.add_kubernetes())) as cloud:
        assert isinstance(cloud, ManagedCloud)
        yield Site(lab, cloud)
    assert not cloud.problems(), "\n".join(cloud.problems())
