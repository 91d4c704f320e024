"""What the provider's own code costs on a model of a cluster at Kubernetes' limit. The model is in scale/."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.figures import SECONDS, Figures
from bench.usage import MEMORY, STOPPED, measure
from lab.paths import product_dir

_NODES = 5000
_PODS_PER_NODE = 30


def step(runs: int) -> Figures:
    figures = Figures("One step after one pod's change, in microseconds of our CPU", charted="microseconds")
    sizes = {f"{nodes * _PODS_PER_NODE:,} pods": nodes for nodes in (_NODES, _NODES // 100)}
    for _ in range(runs):
        for size, nodes in sizes.items():
            figures.add(size, {"microseconds": _run("step", nodes)["cpu"] * 1e6})
    large, small = (figures.median(size, "microseconds") for size in sizes)
    figures.hold("time over that of a hundredth", large / small, 2)
    return figures


def rollout(runs: int) -> Figures:
    figures = Figures("A whole rollout against the model cluster, in seconds of our CPU")
    whole, tenth, tenths = f"{_NODES:,} nodes", f"{_NODES // 10:,} nodes", "ten of those, in turns"
    works = {whole: ("rollout", _NODES), tenth: ("rollout", _NODES // 10), tenths: ("tenths", _NODES)}
    for _ in range(runs):
        for name, (work, nodes) in works.items():
            found = _run(work, nodes)
            figures.add(
                name, {SECONDS: found["cpu"], MEMORY: found[MEMORY], "model's minutes": found["minutes"]}
            )
    # Ten tenths are the floor: exactly ten times the work, with the same claim on the CPU's caches.
    figures.hold("CPU over that of ten tenths", figures.median(whole) / figures.median(tenths), 1.2)
    figures.hold(MEMORY, figures.median(whole, MEMORY), 768)
    return figures


def _run(work: str, nodes: int) -> dict[str, float]:
    with TemporaryDirectory(prefix="safenodepool-bench-") as scratch:
        output = Path(scratch, "output")
        usage = measure([str(product_dir().parent / "tests/bench_scale"), work, str(nodes)], {}, output)
        assert STOPPED not in usage, "the machine ran out of memory"
        found: dict[str, float] = json.loads(output.read_text())
    return usage | found
