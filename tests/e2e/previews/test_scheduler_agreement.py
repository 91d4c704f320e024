"""Compares the fit check with the real kube-scheduler on seeded clusters. `-s` shows the figures."""

import itertools
import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import pytest

from lab.control_plane import ControlPlane
from lab.kube import Client, Kube, path_of
from lab.loop import Json, run, wait_until
from lab.paths import product_dir
from lab.pulumi import sealed_environment
from lab.seeded import HOSTNAME, SeededCluster, pod_of
from lab.workloads import bare_pod

pytestmark = pytest.mark.xdist_group("scheduler_agreement")

ROOM_CODES = ("no-fit", "no-room", "may-not-fit", "tight-room")
CLUSTERS_AT_ONCE = 8  # each check lists the objects of all


@dataclass
class Trial:
    name: str
    findings: list[Json]
    pending: dict[str, str]  # workload to the scheduler's reason

    @property
    def verdict(self) -> str:
        severities = {finding["severity"] for finding in self.findings}
        return next((known for known in ("blocker", "warning") if known in severities), "clean")

    @property
    def false_blockers(self) -> list[Json]:
        """A blocker that names a workload must be right about that very workload."""

        def borne_out(subject: str) -> bool:
            return subject in self.pending if subject.startswith(f"{self.name}/") else bool(self.pending)

        return [f for f in self.findings if f["severity"] == "blocker" and not borne_out(f["subject"])]


class Bench:
    def __init__(self, plane: ControlPlane, kube: Kube) -> None:
        self._plane = plane
        self._kube = kube
        self._serial = itertools.count()
        self._owners: dict[tuple[str, str], Json] = {}

    def compare(self, seeds: range) -> list[Trial]:
        trials = []
        for start in range(0, len(seeds), CLUSTERS_AT_ONCE):
            self._plane.reset()
            clusters = [SeededCluster(seed) for seed in seeds[start : start + CLUSTERS_AT_ONCE]]
            with ThreadPoolExecutor(CLUSTERS_AT_ONCE) as threads:
                list(threads.map(self._build, clusters))
                findings = list(threads.map(self._check, clusters))
                list(threads.map(self._replace_nodes, clusters))
                self._let_the_scheduler_catch_up()
                list(threads.map(self._start_replacements, clusters))
            pending = self._finally_pending()
            for cluster, found in zip(clusters, findings, strict=True):
                own = {key: why for key, why in pending.items() if key.startswith(f"{cluster.name}/")}
                trials.append(Trial(cluster.name, found, own))
        return trials

    def _build(self, cluster: SeededCluster) -> None:
        for item in ({"kind": "Namespace", "metadata": {"name": cluster.name}}, *cluster.volumes):
            self._kube.create(item)
        for item in (cluster.daemon_set, *(app.controller for app in cluster.apps)):
            self._owners[cluster.name, item["metadata"]["name"]] = self._kube.create(item)
        for node in (*cluster.old, *cluster.staying):
            self._add_node(cluster, node)
        running = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
        for app in cluster.apps:
            for index, node in enumerate(app.homes):
                name, owner = f"{app.name}-{index}", self._owners[cluster.name, app.name]
                self._kube.create(pod_of(owner, name, node, app.claims.get(index, "")))
                self._kube.call("PATCH", path_of("Pod", name, cluster.name) + "/status", running)

    def _add_node(self, cluster: SeededCluster, node: str) -> None:
        for item in (*cluster.node(node), pod_of(self._owners[cluster.name, "agent"], f"agent-{node}", node)):
            self._kube.create(item)

    def _check(self, cluster: SeededCluster) -> list[Json]:
        flags = ["--selector", f"leaving={cluster.name}", "--kubeconfig", str(self._plane.kubeconfig_path)]
        done = subprocess.run(
            [str(product_dir() / "safenodepool"), "check", "--json", *flags],
            env=sealed_environment(self._plane.directory / "home"),
            capture_output=True,
            text=True,
        )
        assert '"findings"' in done.stdout, done.stdout + done.stderr
        return [finding for finding in json.loads(done.stdout)["findings"] if finding["code"] in ROOM_CODES]

    def _replace_nodes(self, cluster: SeededCluster) -> None:
        for node in cluster.old:
            on_node = f"{path_of('Pod', '', cluster.name)}?fieldSelector=spec.nodeName={node}"
            self._kube.call("DELETE", on_node, {"gracePeriodSeconds": 0})
            self._kube.delete("Node", node)
        for node in cluster.new:
            self._add_node(cluster, node)

    def _start_replacements(self, cluster: SeededCluster) -> None:
        for app in cluster.apps:
            owner = self._owners[cluster.name, app.name]
            for index in (index for index, home in enumerate(app.homes) if home in cluster.old):
                self._kube.create(pod_of(owner, f"{app.name}-{index}", "", app.claims.get(index, "")))

    def _let_the_scheduler_catch_up(self) -> None:
        """Once it has put the newest pod on the newest node, it has seen all earlier ones."""
        name = f"marker-{next(self._serial)}"
        room = {"allocatable": {"cpu": "1", "memory": "1Gi", "pods": "1"}}
        self._kube.create(
            {"kind": "Node", "metadata": {"name": name, "labels": {HOSTNAME: name}}, "status": room}
        )
        self._kube.create(bare_pod(name, pod_spec={"nodeSelector": {HOSTNAME: name}}))
        wait_until(lambda: self._kube.get("Pod", name)["spec"].get("nodeName"), "the scheduler", 180)

    def _finally_pending(self) -> dict[str, str]:
        """Waits until the scheduler has refused each pod that is left, and three rounds change nothing."""
        rounds: list[set[str]] = []
        while True:
            self._let_the_scheduler_catch_up()
            pods = self._kube.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName=")["items"]
            if all(pod["status"].get("conditions") for pod in pods):
                rounds.append({pod["metadata"]["uid"] for pod in pods})
            if len(rounds) >= 3 and rounds[-1] == rounds[-3]:
                break
        return {
            f"{pod['metadata']['namespace']}/{pod['metadata']['labels']['app']}": condition["message"]
            for pod in pods
            for condition in pod["status"]["conditions"]
        }


@pytest.fixture(scope="module")
def bench(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Bench]:
    with closing(ControlPlane(tmp_path_factory.mktemp("scheduler"), controllers=False)) as plane:
        client = Client(plane)
        yield Bench(plane, Kube(client))
        run(client.session.close())


def tally(trials: list[Trial]) -> Counter[tuple[str, bool]]:
    """Counts clusters by the check's verdict, and by whether the scheduler placed every pod."""
    counts = Counter((trial.verdict, not trial.pending) for trial in trials)
    print(f"\n{'check':8} {'all placed':>10} {'some Pending':>12}")
    for verdict in ("clean", "warning", "blocker"):
        print(f"{verdict:8} {counts[verdict, True]:10} {counts[verdict, False]:12}")
    for trial in trials:
        if trial.verdict == "clean" and trial.pending:
            print("passed in silence:", trial.pending)
    assert not [finding for trial in trials for finding in trial.false_blockers]
    assert counts["blocker", False] and counts["clean", True], "the seeds try only one side"
    return counts


def test_the_check_blocks_no_move_that_the_scheduler_makes(bench: Bench) -> None:
    tally(bench.compare(range(CLUSTERS_AT_ONCE)))


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_check_agrees_with_the_scheduler_on_200_clusters(bench: Bench) -> None:
    counts = tally(bench.compare(range(200)))
    assert counts["clean", False] == 0
    assert counts["warning", True] < counts["clean", True] / 2, (
        "a check that warns of everything says nothing"
    )
