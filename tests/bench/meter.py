"""What is measured of one replacement, whichever method does it."""

import time

from bench.figures import SECONDS
from bench.usage import MACHINE_CPU, machine_cpu_seconds
from lab.cluster import Cluster
from lab.kube import is_ready
from lab.loop import wait_until
from lab.timeline import Timeline
from lab.witness import Report

FAILED = "failed requests"
STARTS = "starts per pod"
REQUESTS = "API requests per pod"
MACHINE_MINUTES = "extra machine-minutes"
PATIENCE = 3600


class Meter:
    """Make it before the first new machine starts."""

    def __init__(self, cluster: Cluster) -> None:
        self.timeline = Timeline(cluster)
        self._cluster = cluster
        self._known = set(cluster.nodes.machines)
        self._old = [machine for machine in cluster.nodes.machines.values() if machine.alive]
        self._pods = len(cluster.placement())
        self._before = self._totals()

    def wait_for_pods(self) -> float:
        """Until every pod is ready on a new node, and gives that time."""

        def moved() -> int:
            pods = list(self._cluster.pod_informer.objects.values())
            return sum(is_ready(pod) and pod["spec"].get("nodeName") not in self._known for pod in pods)

        wait_until(lambda: moved() == self._pods, lambda: f"the pods to move; {moved()} have", PATIENCE)
        return time.monotonic()

    def wait_for_machines(self) -> None:
        wait_until(lambda: not any(old.alive for old in self._old), "the old machines to stop", PATIENCE)

    def measures(self, end: float, seen: Report) -> dict[str, float]:
        """The clock starts when the last new node is ready."""
        assert seen.requests, "the witness sent no request"
        self.wait_for_machines()
        new = [machine for name, machine in self._cluster.nodes.machines.items() if name not in self._known]
        assert len(new) == len(self._old), f"{len(new)} machines replaced {len(self._old)}"
        start = max(self.timeline.first(machine.name, is_ready) for machine in new)
        doubled = sum(old.stopped_at or 0 for old in self._old) - sum(machine.started_at for machine in new)
        requests, cpu = (now - then for now, then in zip(self._totals(), self._before, strict=True))
        return {
            SECONDS: end - start,
            FAILED: len(seen.failures),
            STARTS: seen.starts.total() / self._pods,
            MACHINE_MINUTES: doubled / 60,
            REQUESTS: requests / self._pods,
            MACHINE_CPU: cpu,
        }

    def _totals(self) -> tuple[int, float]:
        return len(self._cluster.plane.audited_requests()), machine_cpu_seconds()
