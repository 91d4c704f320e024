"""Runs the chosen benchmarks. The exit code is 1 if a target was missed."""

import argparse
import sys

from bench.estimate import estimate
from bench.idle import idle
from bench.model import rollout, step
from bench.moves import bare, busy, distant, large, reference, slow
from bench.preflight import preflight

WORKS = {
    work.__name__: work
    for work in (reference, bare, busy, slow, distant, step, rollout, preflight, idle, estimate, large)
}


def main() -> int:
    usual = [name for name in WORKS if name != "large"]
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("works", nargs="*", help=f"of {', '.join(WORKS)}; by default all but large")
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.works) - WORKS.keys():
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}. Choose from {', '.join(WORKS)}")
    missed = False
    for name in arguments.works or usual:
        print(f"Measuring {name}", flush=True)
        figures = WORKS[name](arguments.runs)
        print(f"\n{figures}\n", flush=True)
        missed |= not all(target.met for target in figures.targets)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
