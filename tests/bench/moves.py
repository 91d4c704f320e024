"""How fast pods move: the reference cluster, and clusters of 30 pods a node."""

from bench import controllers
from bench.figures import OURS, Figures
from bench.meter import FAILED, REQUESTS, STARTS
from bench.methods import Subject, fresh_lab
from bench.usage import CPU
from lab import workloads
from lab.loop import Json

_IN_TURN = "kubectl drain, node by node"
_AT_ONCE = "kubectl drain, all at once"
_TENTH = f"{OURS}, a tenth"
_TENTH_AT_ONCE = f"{_AT_ONCE}, a tenth"
_NO_SOAK = f"{OURS}, default settings but no soak"
_DEFAULTS = f"{OURS}, default settings"
_CONTROLLERS = {"Karpenter": controllers.karpenter, "Cluster API": controllers.cluster_api}
_PEERS = (_IN_TURN, _AT_ONCE, *_CONTROLLERS)
_RESTART = "restarting every Deployment"
_SLOW_START_SECONDS = 15
_DISTANT = f"{OURS}, far from the API server"
_LATENCY_SECONDS = 0.15
# One canary's start, then the three pods of `db` in turn.
_FLOOR_SECONDS = 18.8


def reference(runs: int) -> Figures:
    title = "The reference cluster: 6 nodes, 30 pods, with preStop hooks and budgets"
    figures = _beside_peers(title, workloads.reference(stop_after=2), runs)
    ours, fastest = figures.median(OURS), min(map(figures.median, _PEERS))
    figures.hold("time over the fastest peer's", ours / fastest, max(0.5, 1.05 * _FLOOR_SECONDS / fastest))
    figures.hold(f"time over the floor of {_FLOOR_SECONDS} s", ours / _FLOOR_SECONDS, 1.05)
    return figures


def bare(runs: int) -> Figures:
    items = [item for item in workloads.reference() if item["kind"] != "PodDisruptionBudget"]
    return _beside_peers("The reference cluster with no preStop hook and no budget", items, runs)


def _beside_peers(title: str, items: list[Json], runs: int) -> Figures:
    figures, nodes = Figures(title), workloads.REFERENCE_NODES
    no_soak: Json = {"settle": None, "trafficDelay": None, "deregisterDelay": None}
    for _ in range(runs):
        with fresh_lab() as lab:
            subject = Subject(lab, nodes, items)
            figures.add(OURS, subject.safely())
            figures.add(_IN_TURN, subject.drain_in_turn())
            figures.add(_AT_ONCE, subject.drain_at_once())
            figures.add("native delete", subject.delete_natively())
        for method, rollout in (_NO_SOAK, no_soak), (_DEFAULTS, no_soak | {"soak": None}):
            with fresh_lab() as lab:
                figures.add(method, Subject(lab, nodes, items).safely(rollout))
        for method, replace in _CONTROLLERS.items():
            with fresh_lab() as lab:
                figures.add(method, replace(lab, nodes, items))
    failed = max(figures.worst(method, FAILED) for method in (OURS, _NO_SOAK, _DEFAULTS))
    figures.hold("failed requests in the worst run", failed, 0)
    return figures


def busy(runs: int) -> Figures:
    return _at_scale(30, runs)


def slow(runs: int) -> Figures:
    figures = Figures(f"30 nodes, 900 pods that take {_SLOW_START_SECONDS} s to turn ready")
    for _ in range(runs):
        with fresh_lab() as lab:
            subject = Subject(lab, 30, _deployments(90, ready_after=_SLOW_START_SECONDS))
            figures.add(OURS, subject.safely())
            figures.add(_AT_ONCE, subject.drain_at_once())
            figures.add(_RESTART, subject.restart_deployments())
    figures.hold(
        "time over the restart's, which is the floor", figures.median(OURS) / figures.median(_RESTART), 1.15
    )
    figures.hold("failed requests in the worst run", figures.worst(OURS, FAILED), 0)
    return figures


def large(_runs: int) -> Figures:
    return _at_scale(100, runs=1)


def distant(runs: int) -> Figures:
    figures = Figures(f"7 nodes, 200 pods, and an API server that is {_LATENCY_SECONDS * 1000:g} ms away")
    for _ in range(runs):
        for method, latency in (OURS, 0), (_DISTANT, _LATENCY_SECONDS):
            with fresh_lab() as lab:
                figures.add(method, Subject(lab, 7, _deployments(20), latency).safely())
    figures.hold("time over that with no latency", figures.median(_DISTANT) / figures.median(OURS), 1.2)
    figures.hold("failed requests in the worst run", figures.worst(_DISTANT, FAILED), 0)
    return figures


def _at_scale(nodes: int, runs: int) -> Figures:
    figures = Figures(f"{nodes} nodes, {nodes * 30:,} pods")
    for _ in range(runs):
        for size, ours, peer in (nodes, OURS, _AT_ONCE), (nodes // 10, _TENTH, _TENTH_AT_ONCE):
            with fresh_lab() as lab:
                subject = Subject(lab, size, _deployments(3 * size))
                figures.add(ours, subject.safely())
                figures.add(peer, subject.drain_at_once())
    figures.hold("time over the drain's", figures.median(OURS) / figures.median(_AT_ONCE), 0.5)
    figures.hold("starts per pod in the worst run", figures.worst(OURS, STARTS), 1)
    figures.hold("failed requests in the worst run", figures.worst(OURS, FAILED), 0)
    figures.hold(REQUESTS, figures.median(OURS, REQUESTS), 4)
    figures.hold("CPU over a tenth's", figures.median(OURS, CPU) / figures.median(_TENTH, CPU), 12)
    return figures


def _deployments(count: int, ready_after: int = 3) -> list[Json]:
    """Of ten pods each. Every tenth has a Service."""
    names = [f"app-{number}" for number in range(count)]
    return [
        *(workloads.deployment(name, 10, ready_after=ready_after, stop_after=2) for name in names),
        *(workloads.budget(name, max_unavailable=1) for name in names),
        *(workloads.service(name) for name in names[::10]),
    ]
