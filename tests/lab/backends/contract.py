"""What the contract suite needs of a back end.

The module `lab.backends.<name>` has a class `Adapter` that implements `Backend`. The back end's example has
a stack `dev`, a config value `size`, and a resource `workers` whose pool takes the logical name.
"""

import importlib
import os
from dataclasses import dataclass
from typing import Protocol

from lab.cluster import Cluster
from lab.faults import Call
from lab.harness import Lab
from lab.loop import Json
from lab.paths import ROOT

# `make test-cluster-api` names real_cluster_api, which needs a network namespace.
NAMES = os.environ.get("SAFENODEPOOL_BACKENDS", "").split() or [
    path.parent.name for path in sorted(ROOT.glob("provider/cloud/*/schema.json"))
]


@dataclass(frozen=True)
class PoolView:
    id: str  # as the output `poolId` has it
    nodes: list[str]  # sorted
    idle: bool  # neither failed nor amid a change


class Backend(Protocol):
    example: str  # a folder in examples/
    shrinks_in_place: bool  # otherwise shrinking makes a new pool, and rolling is refused

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        """Starts a stand-in, with no pool yet, whose machines join `cluster`."""

    def environment(self) -> dict[str, str]:
        """The variables that lead the provider to the stand-in."""

    def config(self) -> Json:
        """The stack config that aims the example at the stand-in."""

    def other_machines(self, turn: int) -> Json:
        """Stack config that needs new machines. Turns 0, 1 and 2 differ from each other and from `dev`."""

    def pools(self) -> list[PoolView]:
        """All of the cluster's pools."""

    def add_native_pool(self, name: str, size: int) -> str:
        """Makes a pool as `dev` and `config()` describe it, but not through us. Gives its import id."""

    def writes(self) -> list[Call]:
        """Every request so far that asked the stand-in for a change."""

    def problems(self) -> list[str]:
        """Departures from the vendor's API, and crashes of the stand-in."""

    def close(self) -> None:
        """Runs before the lab closes."""


def start(name: str, lab: Lab, cluster: Cluster) -> Backend:
    backend: Backend = importlib.import_module(f"lab.backends.{name}").Adapter(lab, cluster)
    return backend
