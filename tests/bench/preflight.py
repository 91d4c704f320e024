"""The preflight of a cluster at Kubernetes' own limit, beside a download of the same pages."""

import json
import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.figures import Figures
from bench.list_server import ListServer
from bench.objects import MOVING_PODS_PER_NODE, POOL_LABELS, cluster_of
from bench.usage import MEMORY, STOPPED, measure
from lab.paths import product_dir
from lab.pulumi import sealed_environment

_NODES = 5000
_CHECK = "safenodepool check"
_TENTH = f"{_CHECK}, a tenth"
_DOWNLOAD = "curl, for the same pages"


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
            figures.add(_DOWNLOAD, _download(whole, home))
            figures.add(_TENTH, _check(tenth, home))
    figures.hold(MEMORY, figures.median(_CHECK, MEMORY), 512)
    figures.hold("time over the download's", figures.median(_CHECK) / figures.median(_DOWNLOAD), 2.5)
    figures.hold("time over a tenth's", figures.median(_CHECK) / figures.median(_TENTH), 12)
    return figures


def _check(server: ListServer, home: Path) -> dict[str, float]:
    selector = ",".join(f"{key}={value}" for key, value in POOL_LABELS.items())
    command = [str(product_dir() / "safenodepool"), "check", "--json", "--selector", selector]
    (home / "kubeconfig").write_text(server.kubeconfig)
    server.asked.clear()
    usage = measure(
        command, sealed_environment(home) | {"KUBECONFIG": str(home / "kubeconfig")}, home / "output"
    )
    assert STOPPED not in usage, "the machine ran out of memory"
    counts = json.loads((home / "output").read_text())["counts"]
    assert counts["surged"] == len(server.items["nodes"]) * MOVING_PODS_PER_NODE, counts
    return usage


def _download(server: ListServer, home: Path) -> dict[str, float]:
    """The pages that the last check asked for, one after another over one connection."""
    (home / "ca.pem").write_text(server.authority.certificate)
    command = ["curl", "--silent", "--fail", "--fail-early", "--cacert", str(home / "ca.pem"), *server.asked]
    return measure(command, sealed_environment(home), Path(os.devnull))
