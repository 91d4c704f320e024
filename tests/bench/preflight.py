"""The preflight of a cluster at Kubernetes' own limit, beside kubectl's list of its pods."""

import json
import math
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.figures import Figures
from bench.list_server import ListServer
from bench.objects import MOVING_PODS_PER_NODE, POOL_LABELS, cluster_of
from bench.usage import MEMORY, STOPPED, measure
from lab.paths import product_dir, tool
from lab.pulumi import sealed_environment

_NODES = 5000
_CHECK = "safenodepool check"
_TENTH = f"{_CHECK}, a tenth"
_KUBECTL = "kubectl get pods -A -o json"
_KUBECTL_TENTH = f"{_KUBECTL}, a tenth"
# kubectl holds all pods several times over, which can take more memory than the machine has.
_KUBECTL_PATIENCE = 2


def preflight(runs: int) -> Figures:
    with (
        TemporaryDirectory(prefix="safenodepool-bench-") as scratch,
        closing(ListServer(cluster_of(_NODES))) as whole,
        closing(ListServer(cluster_of(_NODES // 10))) as tenth,
    ):
        pods, home = whole.items["pods"], Path(scratch)
        size = sum(map(len, pods)) / len(pods) / 1000
        figures = Figures(f"Preflight of {_NODES:,} nodes and {len(pods):,} pods of {size:.1f} kB")
        for _ in range(runs):
            figures.add(_CHECK, _check(whole, home))
            figures.add(_TENTH, _check(tenth, home))
            kubectl = [str(tool("kubectl")), *_KUBECTL.split()[1:]]
            figures.add(_KUBECTL, _run(kubectl, whole, home, _KUBECTL_PATIENCE * figures.median(_CHECK)))
            figures.add(_KUBECTL_TENTH, _run(kubectl, tenth, home))
    figures.hold(MEMORY, figures.median(_CHECK, MEMORY), 512)
    figures.hold("time over kubectl's", figures.median(_CHECK) / figures.median(_KUBECTL), 1)
    figures.hold("time over a tenth's", figures.median(_CHECK) / figures.median(_TENTH), 12)
    return figures


def _check(server: ListServer, home: Path) -> dict[str, float]:
    selector = ",".join(f"{key}={value}" for key, value in POOL_LABELS.items())
    command = [str(product_dir() / "safenodepool"), "check", "--json", "--selector", selector]
    usage = _run(command, server, home)
    assert STOPPED not in usage, "the machine ran out of memory"
    counts = json.loads((home / "output").read_text())["counts"]
    assert counts["surged"] == len(server.items["nodes"]) * MOVING_PODS_PER_NODE, counts
    return usage


def _run(command: list[str], server: ListServer, home: Path, patience: float = math.inf) -> dict[str, float]:
    (home / "kubeconfig").write_text(server.kubeconfig)
    env = sealed_environment(home) | {"KUBECONFIG": str(home / "kubeconfig")}
    return measure(command, env, home / "output", patience)
