"""The ways to replace a pool, on one lab cluster. Each is timed from the new nodes being ready."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.meter import PATIENCE, Meter
from bench.usage import usage_of
from lab.faults import Match
from lab.harness import ControlPlanes, Lab, assert_settled
from lab.loop import Json, wait_until
from lab.paths import tool
from lab.process import Run
from lab.pulumi import sealed_environment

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
        self.cluster.wait_until_whole(*workloads, timeout=PATIENCE)

    def safely(self, rollout: Json | None = None) -> dict[str, float]:
        """Until the cloud is asked to delete the old pool."""
        meter = Meter(self.cluster)
        ends: list[float] = []
        usage: dict[str, float] = {}

        def at_deletion() -> None:
            ends.append(time.monotonic())
            usage.update(usage_of(max(run.plugins(), key=lambda plugin: plugin.cpu_times().user)))

        self._lab.cloud.faults.on(Match("DELETE", "/nodepool/"), at_deletion, applied=False)
        self.stack.edit(triggers={"image": "2"}, rollout=rollout or {})
        with self.cluster.witness() as seen:
            run = self.stack.start_up()
            run.wait(PATIENCE, ok=True)
        assert_settled(self._sks)
        return meter.measures(ends[0], seen) | usage

    def drain_in_turn(self) -> dict[str, float]:
        return self._replace(lambda nodes: self._drain(nodes).wait(PATIENCE, ok=True))

    def drain_at_once(self) -> dict[str, float]:
        failed: list[str] = []

        def drain(nodes: list[str]) -> None:
            self._cordon(nodes)  # or a pod could land on a node whose drain has yet to start
            # So many evictions at once can time out. A user would run those drains again.
            for tries_left in reversed(range(_DRAIN_TRIES)):
                runs = {node: self._drain([node]) for node in nodes}
                must_succeed = None if tries_left else True
                nodes = [node for node, run in runs.items() if run.wait(PATIENCE, must_succeed).code]
                failed.extend(nodes)

        return self._replace(drain) | {"drains run again": len(failed)}

    def delete_natively(self) -> dict[str, float]:
        cloud = self._lab.cloud
        return self._replace(lambda _: cloud.wait(cloud.delete_pool(self._sks.pools[0])))

    def restart_deployments(self) -> dict[str, float]:
        """Kubernetes' own surge, with no check and no withdrawal. No safe method gets more from the cores."""
        kube = self.cluster.kube
        restart = {
            "strategy": {"rollingUpdate": {"maxUnavailable": 0}},
            "template": {"metadata": {"annotations": {"restarted": "true"}}},
        }

        def restart_all(nodes: list[str]) -> None:
            self._cordon(nodes)
            for deployment in kube.list("Deployment"):
                kube.patch("Deployment", deployment["metadata"]["name"], {"spec": restart})

        return self._replace(restart_all)

    def _replace(self, empty: Callable[[list[str]], object]) -> dict[str, float]:
        """Until every workload is whole on the new nodes."""
        cloud, (old,) = self._lab.cloud, self._sks.pools
        old_nodes = old.nodes
        wait_until(lambda: len(self.cluster.kube.list("Node")) == old.size, "the last method's nodes to go")
        meter = Meter(self.cluster)
        with self.cluster.witness() as seen:
            cloud.add_pool(self._sks, f"after-{old.id[:8]}", old.size, _INSTANCE_TYPE)
            empty(old_nodes)
            end = meter.wait_for_pods()
        if old in self._sks.pools:
            cloud.wait(cloud.delete_pool(old))
        self.cluster.wait_until_whole(timeout=PATIENCE)
        return meter.measures(end, seen)

    def _cordon(self, nodes: Sequence[str]) -> None:
        for node in nodes:
            self.cluster.kube.patch("Node", node, {"spec": {"unschedulable": True}})

    def _drain(self, nodes: Sequence[str]) -> Run:
        home = self._lab.directory / "home"
        kubeconfig = home / "drain.kubeconfig"
        if not kubeconfig.exists():
            kubeconfig.write_text(self.cluster.kubeconfig("drain"))
        command = [str(tool("kubectl")), f"--kubeconfig={kubeconfig}", "drain", "--ignore-daemonsets", *nodes]
        return self._lab.watch(Run(command, home, sealed_environment(home)))
