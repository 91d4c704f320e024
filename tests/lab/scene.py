"""The start of a test about survival: a pool that serves requests, and ways to end its runs."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import Pool, SksCluster, instance_type
from lab.faults import Match, Rule
from lab.harness import Lab, assert_settled
from lab.loop import Json, wait_until
from lab.process import Run
from lab.pulumi import Stack, errors

Victim = Literal["plugin", "engine", "both"]


@dataclass(frozen=True)
class Step:
    """The first write of a phase."""

    api: Literal["cloud", "cluster"]
    match: Match


LABEL = Step("cloud", Match("PUT", "/nodepool/", "safenodepool/stage"))
CREATE = Step("cloud", Match("POST", "/nodepool$"))
GROW = Step("cloud", Match("PUT", ":scale$"))
CORDON = Step("cluster", Match("PATCH", "/nodes/", '"unschedulable":true'))
DETACH = Step("cluster", Match("PATCH", "/pods/", '"pod-template-hash":null'))
EVICT = Step("cluster", Match("POST", "/eviction$"))
SOAK = Step("cluster", Match("PUT", "/configmaps/", "Soaking"))
ROLL_BACK = Step("cluster", Match("PUT", "/configmaps/", "Moving pods back"))
REMOVE_MACHINE = Step("cloud", Match("PUT", ":evict$"))
DELETE = Step("cloud", Match("DELETE", "/nodepool/"))
FINISH = Step("cloud", Match("PUT", "/nodepool/", r"^(?!.*safenodepool/stage)"))


class Scene:
    """A stack, not yet deployed, with a two-node pool. Every request of the provider passes the proxies."""

    def __init__(self, lab: Lab, sks: SksCluster, options: Json | None = None, **properties: Any) -> None:
        self.lab = lab
        self.sks = sks
        self.cluster: Cluster = sks.kubernetes
        self.faults = {"cloud": lab.cloud.faults, "cluster": self.cluster.faults}
        self.cluster.nodes.node_removal_seconds = 1
        self.stack: Stack = lab.stack(sks, options, **properties)

    def deploy(self, *items: Json) -> Pool:
        """Creates the pool and its workloads (default: `workloads.small`)."""
        self.stack.up()
        self.cluster.deploy(*(items or workloads.small()))
        return self.sks.pools[0]

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Asserts that no request fails inside the block, and that no workload is ever a pod short."""
        with self.cluster.witness() as seen:
            yield
        seen.assert_no_failed_request()
        assert not seen.shortfall

    def ask_for(self, type_: str, **properties: Any) -> None:
        self.stack.edit(exoscale={"instanceType": "standard." + type_}, **properties)

    def settled(self, type_: str = "medium") -> Pool:
        """Asserts that one finished pool of that type holds every pod, and is the one in the state."""
        pool = assert_settled(self.sks)
        assert "safenodepool/stage" not in pool.settings["labels"]
        types = {item.settings["instance-type"]["id"] for item in pool.instances}
        assert types == {instance_type("standard." + type_).id}
        assert set(self.cluster.placement().values()) <= set(pool.nodes)
        assert self.stack.outputs()["poolId"] == pool.id
        return pool

    def at(self, step: Step, hook: Callable[[Run], object]) -> Rule:
        """Calls `hook` with the newest run, when that write is applied and not yet answered."""
        return self.faults[step.api].on(step.match, lambda: hook(self.lab.runs()[-1]))

    def kill(self, victim: Victim, step: Step, command: str = "up") -> Run:
        """Runs the command, and `kill -9`s it at that step. Returns once all its processes have ended."""
        hooks = {"plugin": Run.kill_plugin, "engine": Run.kill_engine, "both": Run.stop}
        rule = self.at(step, hooks[victim])
        run = self.stack.start(command, "--yes", "--skip-preview").wait(ok=False)
        assert rule.hits, f"the run ended before {step}:\n{run.output}"
        rule.wait()
        wait_until(lambda: not run.plugins(), "the plugin to exit", 120)
        if victim != "plugin":
            self.stack.unlock()
        return run

    def shorten_leases(self) -> None:
        """Spares the next run most of the wait for a dead holder."""
        for lease in self.own("Lease"):
            change = {"spec": {"leaseDurationSeconds": 1}}
            self.cluster.kube.patch("Lease", lease["metadata"]["name"], change, "kube-system")

    def own(self, kind: str) -> list[Json]:
        items = self.cluster.kube.list(kind, namespace="kube-system")
        return [item for item in items if item["metadata"]["name"].startswith("safenodepool")]

    def record(self) -> Json:
        (document,) = self.own("ConfigMap")
        record: Json = json.loads(document["data"]["record.json"])
        return record

    def detached(self) -> list[str]:
        return [text for text in self.cluster.leftovers() if text.startswith("pod ")]

    def pools_made(self) -> int:
        """How many pools were asked of the cloud, the first included."""
        return sum(c.method == "POST" and c.path.endswith("/nodepool") for c in self.lab.cloud.faults.calls)

    def assert_nothing_remains(self) -> None:
        assert self.sks.pools == []
        assert self.stack.resources() == []
        assert self.own("ConfigMap") + self.own("Lease") == []


def error_of(run: Run, *phrases: str) -> str:
    """The run's errors, which must hold every phrase."""
    text = " ".join(" ".join(errors(run)).split())
    missing = [phrase for phrase in phrases if phrase not in text]
    assert not missing, f"the error lacks {missing}:\n{run.output}"
    return text


def closed_window() -> Json:
    """A `rollout.window` that opens in three hours."""
    return {"start": f"{datetime.now(UTC) + timedelta(hours=3):%H:%M}", "duration": "1h"}
