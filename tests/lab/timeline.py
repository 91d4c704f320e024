"""When each pod and node went through which step, as the API server showed it."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from lab.cluster import Cluster
from lab.kube import Informer, has_template_hash, is_ready, is_withdrawn
from lab.loop import Json, on_loop
from lab.pods import workload_of

NEVER = math.inf


@dataclass
class PodLife:
    pod: Json  # as last seen
    original: bool  # it was there when the timeline began
    created: float
    ready: float = NEVER
    detached: float = NEVER
    reattached: float = NEVER
    withdrawn: float = NEVER  # the start of its last time out of its Services
    told_to_stop: float = NEVER
    gone: float = NEVER
    grace: int | None = None
    disruption: str = ""  # the reason of its DisruptionTarget condition

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def node(self) -> str:
        return str(self.pod["spec"].get("nodeName", ""))

    @property
    def evicted(self) -> bool:
        return self.disruption == "EvictionByEvictionAPI"


class Timeline:
    """Times are those of `time.monotonic()`, and NEVER for what did not happen."""

    @on_loop
    def __init__(self, cluster: Cluster) -> None:
        self.most_pods: Counter[str] = Counter()  # per workload, without those told to stop
        self._lives: dict[str, dict[str, PodLife]] = {}
        self._node_states: list[tuple[float, Json]] = []
        self._machines = cluster.nodes.machines
        for pod in cluster.pod_informer.objects.values():
            self._on_pod(pod, gone=False, original=True)
        cluster.pod_informer.listeners.append(self._on_pod)
        nodes = Informer(cluster.client, "Node")
        nodes.listeners.append(lambda node, _: self._node_states.append((time.monotonic(), node)))
        cluster.tasks.spawn(nodes.follow())

    @on_loop
    def pods(self, workload: str = "") -> list[PodLife]:
        chosen = [lives for name, lives in self._lives.items() if workload in ("", name)]
        return [life for lives in chosen for life in lives.values()]

    def old(self, workload: str) -> list[PodLife]:
        """The pods that were there at the start, in the order in which they were told to stop."""
        return sorted((p for p in self.pods(workload) if p.original), key=lambda p: p.told_to_stop)

    def new(self, workload: str) -> list[PodLife]:
        """The pods made since, in the order in which they turned ready."""
        return sorted((p for p in self.pods(workload) if not p.original), key=lambda p: p.ready)

    def story(self, workload: str) -> str:
        """What became of each pod, for a failed assertion."""
        lives = self.pods(workload)
        start = min((life.created for life in lives), default=0)
        steps = ("created", "ready", "detached", "reattached", "withdrawn", "told_to_stop", "gone")
        return "\n".join(
            f"{life.name} on {life.node} {life.disruption}: "
            + ", ".join(f"{s} {getattr(life, s) - start:.2f}" for s in steps if getattr(life, s) < NEVER)
            for life in lives
        )

    def first(self, node: str, holds: Callable[[Json], object]) -> float:
        """When something first held of a Node."""
        states = (at for at, state in self._node_states if state["metadata"]["name"] == node and holds(state))
        return next(states, NEVER)

    def stopped(self, node: str) -> float:
        """When a node's machine went."""
        return self._machines[node].stopped_at or NEVER

    def _on_pod(self, pod: Json, gone: bool, original: bool = False) -> None:
        now, meta, workload = time.monotonic(), pod["metadata"], workload_of(pod)
        lives = self._lives.setdefault(workload, {})
        life = lives.setdefault(meta["uid"], PodLife(pod, original, now))
        had_hash, has_hash = has_template_hash(life.pod), has_template_hash(pod)
        if is_withdrawn(pod) and not is_withdrawn(life.pod):
            life.withdrawn = now
        life.pod = pod
        if had_hash and not has_hash:
            life.detached = min(life.detached, now)
        if has_hash and not had_hash:
            life.reattached = min(life.reattached, now)
        if is_ready(pod):
            life.ready = min(life.ready, now)
        if (gone or "deletionTimestamp" in meta) and life.told_to_stop == NEVER:
            life.told_to_stop, life.grace = now, meta.get("deletionGracePeriodSeconds")
        if gone:
            life.gone = now
        for condition in pod["status"].get("conditions", []):
            if condition["type"] == "DisruptionTarget":
                life.disruption = life.disruption or condition["reason"]
        staying = sum(other.told_to_stop == NEVER for other in lives.values())
        self.most_pods[workload] = max(self.most_pods[workload], staying)
