"""Puts the parts together for one test or demo."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab.cluster import Cluster, NodesFactory
from lab.control_plane import ControlPlane
from lab.exoscale.api import Exoscale
from lab.exoscale.model import ZONES, Account, Pool, SksCluster, newest_patch
from lab.loop import Json
from lab.nodes import KUBELET_HEARTBEAT_SECONDS, Nodes
from lab.paths import EXAMPLES, product_dir
from lab.process import Run
from lab.pulumi import POOL_TYPE, Project, Stack, merged, sealed_environment

QUICK_ROLLOUT = {
    "soak": "1s",
    "settle": "1s",
    "trafficDelay": "2s",
    "deregisterDelay": "1s",
    "readyTimeout": "60s",
    "timeout": "2m",
}


class ControlPlanes:
    """Starts control planes on demand, and hands them out again after a reset."""

    def __init__(
        self, directory: Path, audit: bool = False, heartbeat_seconds: float = KUBELET_HEARTBEAT_SECONDS
    ) -> None:
        self.heartbeat_seconds = heartbeat_seconds  # of the kubelets that join them
        self._directory = directory
        self._audit = audit
        self._all: list[ControlPlane] = []
        self._idle: list[ControlPlane] = []

    def take(self) -> ControlPlane:
        if self._idle:
            plane = self._idle.pop()
            plane.reset()
            return plane
        self._all.append(ControlPlane(self._directory / f"plane-{len(self._all)}", audit=self._audit))
        return self._all[-1]

    def give_back(self, plane: ControlPlane) -> None:
        self._idle.append(plane)

    def close(self) -> None:
        for plane in self._all:
            plane.close()


class Lab:
    def __init__(self, planes: ControlPlanes, directory: Path) -> None:
        self.directory = directory
        self.cloud = Exoscale()
        self._planes = planes
        self._clusters: list[Cluster] = []
        self._projects: list[Project] = []
        self._commands: list[Run] = []

    def add_cluster(
        self, name: str = "dev", version: str = "1.33", zone: str = ZONES[0], account: Account | None = None
    ) -> SksCluster:
        """An empty SKS cluster with a control plane of its own."""
        return self.cloud.add_cluster(self.add_kubernetes(), name, version, zone, account)

    def add_kubernetes(self, make_nodes: NodesFactory = Nodes) -> Cluster:
        """An empty cluster that no cloud knows of."""
        self._clusters.append(Cluster(self._planes.take(), make_nodes))
        self._clusters[-1].nodes.heartbeat_seconds = self._planes.heartbeat_seconds
        return self._clusters[-1]

    def upgrade(self, sks: SksCluster, version: str = "1.34") -> None:
        """Upgrades the control plane, as the native cluster resource would."""
        self.cloud.wait(self.cloud.upgrade(sks, newest_patch(version)))

    def example(self, name: str = "exoscale-yaml") -> Project:
        """A copy of an example's files."""
        project = self._project()
        shutil.copytree(EXAMPLES / name, project.directory, dirs_exist_ok=True)
        return project

    def project(self, program: Json) -> Project:
        project = self._project()
        project.program = program
        return project

    def stack(self, sks: SksCluster, options: Json | None = None, **properties: Any) -> Stack:
        """A stack, not yet deployed, whose one resource `workers` is `pool_resource(...)`."""
        return self.project({"resources": {"workers": pool_resource(sks, options, **properties)}}).stack(
            "dev"
        )

    def command(self, *arguments: str, env: dict[str, str] | None = None) -> Run:
        """Starts the `safenodepool` command, with the cloud's credentials."""
        env = sealed_environment(self.directory / "home") | self.cloud.environment() | (env or {})
        self._commands.append(Run([str(product_dir() / "safenodepool"), *arguments], self.directory, env))
        return self._commands[-1]

    def watch(self, run: Run) -> Run:
        """Makes a run one of this lab's, to be shown after a failure and stopped at the end."""
        self._commands.append(run)
        return run

    def runs(self) -> list[Run]:
        return [run for project in self._projects for run in project.runs] + self._commands

    @contextmanager
    def no_writes(self) -> Iterator[None]:
        """Asserts that nothing inside the block asks the cloud or a cluster for a change."""
        logs = [self.cloud.faults, *(cluster.faults for cluster in self._clusters)]
        marks = [len(log.calls) for log in logs]
        yield
        writes = [call for log, mark in zip(logs, marks, strict=True) for call in log.writes(mark)]
        assert not writes, f"unexpected writes: {writes}"

    def problems(self) -> list[str]:
        """Departures from the vendor's API document, and crashes of the lab itself."""
        crashes = [crash for cluster in self._clusters for crash in cluster.tasks.crashes]
        return self.cloud.violations + self.cloud.tasks.crashes + crashes

    def close(self) -> None:
        for run in self.runs():
            run.stop()
        self.cloud.close()
        for cluster in reversed(self._clusters):
            cluster.close()
            self._planes.give_back(cluster.plane)

    def _project(self) -> Project:
        directory = self.directory / f"project-{len(self._projects)}"
        directory.mkdir(parents=True)
        self._projects.append(Project(directory, self.directory / "home", self.cloud.environment()))
        return self._projects[-1]


def pool_resource(sks: SksCluster, options: Json | None = None, **properties: Any) -> Json:
    """A two-node SafeNodePool with short waits. Maps in `properties` are merged in; None removes a key."""
    defaults = {
        "size": 2,
        "version": "v" + sks.version.rpartition(".")[0],
        "exoscale": {"zone": sks.zone, "clusterId": sks.id, "instanceType": "standard.medium"},
        "rollout": QUICK_ROLLOUT,
    }
    resource = {"type": POOL_TYPE, "properties": merged(defaults, properties)}
    return resource | ({"options": options} if options else {})


def assert_settled(sks: SksCluster, pools: int = 1) -> Pool:
    """Asserts that so many idle pools remain, with nothing cordoned, detached or marked. Gives the newest."""
    assert [pool.state for pool in sks.pools] == ["running"] * pools, f"pools: {sks.pools}"
    leftovers = sks.kubernetes.leftovers()
    assert not leftovers, f"left behind: {leftovers}"
    return sks.pools[-1]
