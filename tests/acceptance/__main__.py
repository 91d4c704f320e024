"""Reads the settings that `make` passes on, asks for the opt-in, and runs the contract."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import yaml

from acceptance import by_nodes
from acceptance.load import Ask, ask_over_http
from acceptance.sks import contract as sks
from acceptance.sks.site import COST, SksSettings
from lab.paths import TOOLS

USAGE = """Usage: make acceptance CLOUD=<aks, eks, gke or scaleway> BLOCK='<its YAML>' KUBECONFIG=<file>
   or: make acceptance CLOUD=exoscale ZONE=<zone> CLUSTER=<SKS cluster id> SECURITY_GROUPS=<id,id>
with the cloud's credentials set. See docs/testing.md."""
_Contract = Callable[[Path, Ask], bool]


def _given(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        raise ValueError(f"{name} is not set.")
    return value


def _environment() -> dict[str, str]:
    """The user's own, for each cloud's logins. The lab's stand-ins for metadata services do not apply."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")}
    path = os.pathsep.join([str(TOOLS), os.environ.get("PATH", os.defpath)])
    return {"AZURE_POD_IDENTITY_AUTHORITY_HOST": "", "GCE_METADATA_HOST": ""} | own | {"PATH": path}


def _chosen() -> tuple[_Contract, str]:
    """The contract, and what it costs."""
    cloud, image = _given("CLOUD"), os.environ.get("IMAGE", "nginx:stable")
    if cloud == "exoscale":
        for name in ("EXOSCALE_API_KEY", "EXOSCALE_API_SECRET"):
            _given(name)
        groups = os.environ.get("SECURITY_GROUPS", "").replace(",", " ").split()
        place = SksSettings(
            zone=_given("ZONE"),
            cluster_id=_given("CLUSTER"),
            security_groups=groups,
            image=image,
            environment=_environment(),
        )
        return partial(sks.run_contract, place), COST
    block = yaml.safe_load(_given("BLOCK"))
    if not isinstance(block, dict):
        raise ValueError("BLOCK must be a map, such as {clusterId: ..., instanceType: ...}.")
    kubeconfig = Path(_given("KUBECONFIG")).expanduser()
    settings = by_nodes.BlockSettings(
        cloud=cloud, block=block, kubeconfig=kubeconfig, image=image, environment=_environment()
    )
    return partial(by_nodes.run_contract, settings), by_nodes.COST


def main() -> int:
    try:
        contract, cost = _chosen()
    except (ValueError, yaml.YAMLError) as error:
        print(f"{error}\n{USAGE}", file=sys.stderr)
        return 2
    print(cost)
    if os.environ.get("ACCEPT_COST") != "yes":
        print("Nothing was made. To go ahead, add ACCEPT_COST=yes.", file=sys.stderr)
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up then too
    with tempfile.TemporaryDirectory() as directory:
        return 0 if contract(Path(directory), ask_over_http) else 1


sys.exit(main())
