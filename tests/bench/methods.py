"""The ways to replace a pool, on one lab cluster. Each is timed from the new nodes being ready."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.figures import SECONDS
from bench.usage import MACHINE_CPU, machine_cpu_seconds, usage_of
from lab.faults import Match
from lab.harness import ControlPlanes, Lab, assert_settled
from lab.kube import is_ready
from lab.loop import Json, wait_until
from lab.paths import tool
from lab.process import Run
from lab.pulumi import sealed_environment
from lab.timeline import Timeline
from lab.witness import Report

FAILED = "failed requests"
STARTS = "starts per pod"
REQUESTS = "API requests per pod"
_PATIENCE = 3600
_DRAIN_TRIES = 5
_INSTANCE_TYPE = "standard.large"


@contextmanager
def fresh_lab() -> Iterator[Lab]:
    with (
        TemporaryDirectory(prefix="safenodepool-bench-") as scratch,
        closing(ControlPlanes(Path(scratch), audit=True)) as planes,
        closing(Lab(planes, Path(scratch))) as lab,
    ):
        yield lab
        assert not lab.problems(), "\n".join(lab.problems())


class Subject:
    """A pool with workloads. `safely` comes first, since the other methods replace the stack's pool."""

    def __init__(self, lab: Lab, nodes: int, workloads: Sequence[Json], latency: float | None = None) -> None:
        """With a `latency`, the provider's requests pass a proxy that holds each for so many seconds."""
        lab.cloud.account.instance_quota = -1
        self._lab = lab
        self._sks = lab.add_cluster()
        self.cluster = self._sks.kubernetes
        if latency is not None:
            self.cluster.faults.delay(Match(times=None), latency)
        rollout = {"soak": "0s", "settle": "0s", "readyTimeout": "10m", "timeout": "20m"}
        self.stack = lab.stack(
            self._sks, size=nodes, rollout=rollout, exoscale={"instanceType": _INSTANCE_TYPE}
        )
        self.stack.up()
        self.cluster.deploy(*workloads, wait=False)
        self.cluster.wait_until_whole(*workloads, timeout=_PATIENCE)
        self._pods = len(self.cluster.placement())

    def safely(self, rollout: Json | None = None) -> dict[str, float]:
        """Until the cloud is asked to delete the old pool."""
        timeline, before = Timeline(self.cluster), self._totals()
        ends: list[float] = []
        usage: dict[str, float] = {}

        def at_deletion() -> None:
            ends.append(time.monotonic())
            usage.update(usage_of(max(run.plugins(), key=lambda plugin: plugin.cpu_times().user)))

        self._lab.cloud.faults.on(Match("DELETE", "/nodepool/"), at_deletion, applied=False)
        self.stack.edit(triggers={"image": "2"}, rollout=rollout or {})
        with self.cluster.witness() as seen:
            run = self.stack.start_up()
            run.wait(_PATIENCE, ok=True)
        start = max(timeline.first(node, is_ready) for node in assert_settled(self._sks).nodes)
        return self._measures(ends[0] - start, seen, before) | usage

    def drain_in_turn(self) -> dict[str, float]:
        return self._replace(lambda nodes: self._drain(nodes).wait(_PATIENCE, ok=True))

    def drain_at_once(self) -> dict[str, float]:
        failed: list[str] = []

        def drain(nodes: list[str]) -> None:
            for node in nodes:  # or a pod could land on a node whose drain has yet to start
                self.cluster.kube.patch("Node", node, {"spec": {"unschedulable": True}})
            # So many evictions at once can time out. A user would run those drains again.
            for tries_left in reversed(range(_DRAIN_TRIES)):
                runs = {node: self._drain([node]) for node in nodes}
                must_succeed = None if tries_left else True
                nodes = [node for node, run in runs.items() if run.wait(_PATIENCE, must_succeed).code]
                failed.extend(nodes)

        return self._replace(drain) | {"drains run again": len(failed)}

    def delete_natively(self) -> dict[str, float]:
        cloud = self._lab.cloud
        return self._replace(lambda _: cloud.wait(cloud.delete_pool(self._sks.pools[0])))

    def _replace(self, empty: Callable[[list[str]], object]) -> dict[str, float]:
        """Until every workload is whole on the new nodes."""
        cloud, (old,) = self._lab.cloud, self._sks.pools
        old_nodes, before = old.nodes, self._totals()
        wait_until(lambda: len(self.cluster.kube.list("Node")) == old.size, "the last method's nodes to go")
        new = set(cloud.add_pool(self._sks, f"after-{old.id[:8]}", old.size, _INSTANCE_TYPE).nodes)
        with self.cluster.witness() as seen:
            start = time.monotonic()
            empty(old_nodes)
            wait_until(lambda: self._ready_on(new) == self._pods, "the pods to be ready", _PATIENCE)
            seconds = time.monotonic() - start
        if old in self._sks.pools:
            cloud.wait(cloud.delete_pool(old))
        self.cluster.wait_until_whole(timeout=_PATIENCE)
        return self._measures(seconds, seen, before)

    def _drain(self, nodes: Sequence[str]) -> Run:
        home = self._lab.directory / "home"
        kubeconfig = home / "drain.kubeconfig"
        if not kubeconfig.exists():
            kubeconfig.write_text(self.cluster.kubeconfig("drain"))
        command = [str(tool("kubectl")), f"--kubeconfig={kubeconfig}", "drain", "--ignore-daemonsets", *nodes]
        return self._lab.watch(Run(command, home, sealed_environment(home)))

    def _ready_on(self, nodes: set[str]) -> int:
        pods = list(self.cluster.pod_informer.objects.values())
        return sum(is_ready(pod) and pod["spec"].get("nodeName") in nodes for pod in pods)

    def _totals(self) -> tuple[int, float]:
        return len(self.cluster.plane.audited_requests()), machine_cpu_seconds()

    def _measures(self, seconds: float, seen: Report, before: tuple[int, float]) -> dict[str, float]:
        assert seen.requests, "the witness sent no request"
        requests, cpu = (now - then for now, then in zip(self._totals(), before, strict=True))
        return {
            SECONDS: seconds,
            FAILED: len(seen.failures),
            STARTS: seen.starts.total() / self._pods,
            REQUESTS: requests / self._pods,
            MACHINE_CPU: cpu,
        }
