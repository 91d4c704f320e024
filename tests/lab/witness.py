"""Counts failed requests and the fewest ready pods. It shares no code with the product."""

from __future__ import annotations

import asyncio
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from lab.kube import is_ready, is_withdrawn
from lab.loop import Json, on_loop, run
from lab.pods import workload_of

if TYPE_CHECKING:
    from lab.cluster import Cluster

_TICK_SECONDS = 0.05
_REQUESTS_PER_TICK = 5


class Balancer(Protocol):
    service: str

    def healthy_nodes(self) -> list[str]: ...


@dataclass(frozen=True)
class Failure:
    at: float  # seconds since the witness began
    route: str  # a Service's name, or `balancer:<name>`
    cause: str


@dataclass
class Report:
    requests: Counter[str] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)
    ready_before: dict[str, int] = field(default_factory=dict)
    fewest_ready: dict[str, int] = field(default_factory=dict)
    starts: Counter[str] = field(default_factory=Counter)
    most_machines: int = 0
    seconds: float = 0

    @property
    def failed(self) -> Counter[str]:
        return Counter(failure.route for failure in self.failures)

    @property
    def shortfall(self) -> dict[str, int]:
        """The workloads that were ever short of ready pods, and by how many."""
        lost = {name: before - self.fewest_ready[name] for name, before in self.ready_before.items()}
        return {name: count for name, count in lost.items() if count}

    def assert_no_failed_request(self) -> None:
        assert self.requests, "the witness sent no request"
        assert not self.failures, f"failed requests: {dict(self.failed)}; the first: {self.failures[0]}"


class Witness:
    """Watches from `with` to its end: `with cluster.witness() as seen: ...`, then read `seen`."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._report = Report()
        self._ready: defaultdict[str, set[str]] = defaultdict(set)
        self._senders: list[str] = []

    @on_loop
    def __enter__(self) -> Report:
        self._began = time.monotonic()
        self._first_start = len(self._cluster.pods.history)
        for pod in self._cluster.pod_informer.objects.values():
            self._on_pod(pod, False)
        self._report.ready_before = {name: len(pods) for name, pods in self._ready.items()}
        self._report.fewest_ready = dict(self._report.ready_before)
        self._cluster.pod_informer.listeners.append(self._on_pod)
        self._task = self._cluster.tasks.spawn(self._send(self._cluster.proxy.services()))
        return self._report

    def __exit__(self, *_: object) -> None:
        run(self._finish())

    async def _finish(self) -> None:
        # The harm of a last step shows only once the proxy has caught up.
        await asyncio.sleep(self._cluster.proxy.lag + 2 * _TICK_SECONDS)
        self._task.cancel()
        self._cluster.pod_informer.listeners.remove(self._on_pod)
        self._report.starts = self._cluster.pods.starts(self._first_start)
        self._report.seconds = time.monotonic() - self._began

    def _on_pod(self, pod: Json, gone: bool) -> None:
        workload, uid = workload_of(pod), pod["metadata"]["uid"]
        if is_ready(pod) and not (gone or is_withdrawn(pod)) and "deletionTimestamp" not in pod["metadata"]:
            self._ready[workload].add(uid)
        else:
            self._ready[workload].discard(uid)
        self._count(workload)

    def _count(self, workload: str) -> None:
        """A pod on a dead machine is not ready, whatever the API still says."""
        fewest = self._report.fewest_ready
        if workload in fewest:
            answering = sum(map(self._cluster.pods.answers, self._ready[workload]))
            fewest[workload] = min(fewest[workload], answering)

    async def _send(self, services: list[str]) -> None:
        report = self._report
        while True:
            self._senders = [m.name for m in self._cluster.nodes.machines.values() if m.alive and m.joined]
            for _ in range(_REQUESTS_PER_TICK):
                for service in services:
                    self._record(service, self._ask_from_any_node(service, report.requests[service]))
                for balancer in self._cluster.balancers:
                    route = f"balancer:{balancer.service}"
                    self._record(route, ask_through(self._cluster, balancer, report.requests[route]))
            while self._cluster.proxy.resets:
                service, endpoint = self._cluster.proxy.resets.pop()
                if self._cluster.pods.answers(endpoint.pod_uid):
                    self._record(service, f"the connections to {endpoint.pod} were reset")
            for workload in report.ready_before:
                self._count(workload)
            alive = sum(machine.alive for machine in self._cluster.nodes.machines.values())
            report.most_machines = max(report.most_machines, alive)
            await asyncio.sleep(_TICK_SECONDS)

    def _record(self, route: str, failure: str | None) -> None:
        self._report.requests[route] += 1
        if failure:
            self._report.failures.append(Failure(round(time.monotonic() - self._began, 2), route, failure))

    def _ask_from_any_node(self, service: str, turn: int) -> str | None:
        if not self._senders:
            return "no endpoint"
        lap, index = divmod(turn, len(self._senders))
        return ask(self._cluster, service, lap + index, self._senders[index])


def ask(cluster: Cluster, service: str, turn: int, sender: str, local: bool = False) -> str | None:
    """One request from a node. Gives the cause if it fails."""
    targets = cluster.proxy.targets(service, sender if local else None)
    if not targets:
        return f"no endpoint on {sender}" if local else "no endpoint"
    target = targets[turn % len(targets)]
    if not cluster.pods.answers(target.pod_uid):
        return f"{target.pod} does not answer"
    machines = cluster.nodes.machines
    return (
        None if machines[sender].talks_with(machines[target.node]) else f"{sender} cannot reach {target.node}"
    )


def ask_through(cluster: Cluster, balancer: Balancer, turn: int) -> str | None:
    nodes = balancer.healthy_nodes()
    if not nodes:
        return "no healthy member"
    lap, index = divmod(turn, len(nodes))
    node = nodes[index]
    if not cluster.nodes.machines[node].alive:
        return f"member {node} is gone"
    return ask(cluster, balancer.service, lap + index, node, cluster.proxy.is_local(balancer.service))
