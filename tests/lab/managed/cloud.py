"""A cloud's API on loopback, with one cluster, whose pools' machines join a lab cluster."""

import asyncio
import base64
import ssl
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from aiohttp import web

from lab.backends.contract import Backend, PoolView
from lab.cluster import Cluster
from lab.faults import Call, Faults
from lab.harness import Lab
from lab.http_server import serve
from lab.kube import MERGE, path_of
from lab.loop import Json, Tasks, on_loop, run, wait_until
from lab.machine import Machine


class RefusalError(Exception):
    def __init__(self, status: int, code: str, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.retry_after = status, code, retry_after


@dataclass(eq=False)
class Member:
    machine: Machine
    zone: str
    leaving: bool = False


@dataclass(eq=False)
class Pool:
    id: str  # as the output `poolId` has it
    name: str
    document: Json  # as the API shows it, but for what follows from its members
    members: list[Member] = field(default_factory=list)
    operations: int = 0  # that are under way

    @property
    def staying(self) -> list[Member]:
        return [member for member in self.members if not member.leaving]

    @property
    def nodes(self) -> list[str]:
        return sorted(member.machine.name for member in self.members)


class ManagedCloud(Backend, ABC):
    shrinks_in_place = True
    block: str  # the input's name
    cores: ClassVar[
        dict[str, int]
    ]  # by machine type. The first is the example's, and the next three are for replacements.

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        self.cluster = cluster
        self.all: list[Pool] = []
        self.version = "1.33.4"
        self.exists = True
        self.contrary = False  # plays the other way wherever the real cloud's is not confirmed
        self.upgrades_by_itself = False
        self.core_quota = 1000
        self.operation_seconds = 0.3
        self.next_failure = ""  # the next operation ends with this error, if the cloud has operations
        self.violations: list[str] = []
        self.faults = Faults(
            lambda status, _: self.error_body(RefusalError(status, "", "injected by the lab"))
        )
        self.tasks = Tasks()
        self.directory = lab.directory / f"{self.block}-{uuid.uuid4().hex[:6]}"
        self.directory.mkdir(parents=True)
        self.authority_file = self.directory / "authority.pem"
        self.authority_file.write_text(cluster.plane.authority.certificate)
        self._busy_until = 0.0
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        cluster.plane.authority.server().load_into(tls)
        self._api, self.url = run(serve(self._handle, self.tasks, tls))
        self._link, self.metadata_url = run(serve(self._handle, self.tasks))
        cluster.faults.accepts_token = lambda header: self.opens_cluster(header.removeprefix("Bearer "))

    @abstractmethod
    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        """May raise RefusalError."""

    @abstractmethod
    def error_body(self, refusal: RefusalError) -> Any: ...

    @abstractmethod
    def opens_cluster(self, token: str) -> bool: ...

    @abstractmethod
    def native_pool(self, name: str, size: int, settings: Json) -> Pool:
        """As the vendor's own tool would create it. `settings` are merged into the request."""

    @abstractmethod
    def location(self) -> Json:
        """The fields of its block that name the cluster."""

    @abstractmethod
    def stage(self) -> Json:
        """Likewise for a fleet's stage."""

    @abstractmethod
    def import_id(self, pool: Pool) -> str: ...

    @abstractmethod
    def bounds_of(self, pool: Pool) -> tuple[int, int] | None:
        """Its autoscaler's."""

    @abstractmethod
    def add_member(self, pool: Pool) -> None:
        """As an autoscaler would."""

    def other_machines(self, turn: int) -> Json:
        return {"instanceType": list(self.cores)[turn + 1]}

    @on_loop
    def pools(self) -> list[PoolView]:
        return [PoolView(pool.id, pool.nodes, not pool.operations) for pool in self.all]

    def add_native_pool(self, name: str, size: int, settings: Json | None = None) -> str:
        pool = on_loop(self.native_pool)(name, size, settings or {})
        wait_until(lambda: not pool.operations, "the native pool")
        return self.import_id(pool)

    def writes(self) -> list[Call]:
        return self.faults.writes()

    def problems(self) -> list[str]:
        return self.violations + self.tasks.crashes

    def close(self) -> None:
        async def stop() -> None:
            await self.tasks.cancel()
            await self._api.cleanup()
            await self._link.cleanup()

        run(stop())

    def be_busy(self, seconds: float) -> None:
        """With work of its own, which no pool's state shows."""
        self._busy_until = time.monotonic() + seconds

    def is_busy(self) -> bool:
        return time.monotonic() < self._busy_until

    def cores_in_use(self) -> int:
        return sum(member.machine.cpus for pool in self.all for member in pool.members)

    def authority_data(self) -> str:
        return base64.b64encode(self.cluster.plane.authority.certificate.encode()).decode()

    def install_program(self, name: str, script: str) -> str:
        """A stand-in for the vendor's command. Gives its folder."""
        path = self.directory / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path.parent)

    def start_machine(
        self,
        pool: Pool,
        name: str,
        provider_id: str,
        zone: str,
        version: str,
        type_: str,
        labels: Json,
        taints: list[Json],
    ) -> Member:
        cpus, address = self.cores[type_], f"203.0.113.{len(self.cluster.nodes.machines) % 254 + 1}"
        own = {"node.kubernetes.io/instance-type": type_, "topology.kubernetes.io/zone": zone}
        machine = Machine(
            str(uuid.uuid4()),
            name,
            provider_id,
            "v" + version,
            cpus,
            cpus << 32,
            address,
            own | labels,
            taints,
        )
        pool.members.append(Member(machine, zone))
        self.cluster.nodes.start(machine)
        return pool.members[-1]

    def stop_machines(self, pool: Pool, members: Iterable[Member]) -> None:
        for member in list(members):
            pool.members.remove(member)
            self.cluster.nodes.stop(member.machine.name)

    def remove_unasked(self, pool: Pool, members: Iterable[Member], cause: str) -> None:
        """The cloud picks the machines, and nobody has drained them."""
        self.violations.append(f"the cloud removed machines of {pool.name} by itself, since {cause}")
        self.stop_machines(pool, members)

    def relabel(self, pool: Pool, before: Json, after: Json) -> None:
        """Passes a change of the pool's labels on to its nodes."""
        patch = {"metadata": {"labels": dict.fromkeys(before) | after}}

        async def apply(machine: Machine) -> None:
            await self.cluster.client.call("PATCH", path_of("Node", machine.name), patch, MERGE, (404,))

        for member in pool.members if before != after else ():
            member.machine.labels = {
                k: v for k, v in member.machine.labels.items() if k not in before
            } | after
            self.tasks.spawn(apply(member.machine))

    def later(self, pool: Pool, finish: Callable[[], None]) -> None:
        """Runs the end of an operation on that pool."""

        async def operate() -> None:
            await asyncio.sleep(self.operation_seconds)
            pool.operations -= 1
            finish()

        pool.operations += 1
        self.tasks.spawn(operate())

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        async def forward() -> web.StreamResponse:
            try:
                return await self.answer(request)
            except RefusalError as refusal:
                headers = {} if refusal.retry_after is None else {"Retry-After": str(refusal.retry_after)}
                return web.json_response(self.error_body(refusal), status=refusal.status, headers=headers)

        return await self.faults.handle(request, forward)
