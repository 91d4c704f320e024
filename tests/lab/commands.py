"""The `safenodepool` command, as a person runs it against a lab cluster."""

import json

from lab.cluster import Cluster
from lab.harness import Lab
from lab.loop import Json
from lab.process import Run


def command(lab: Lab, cluster: Cluster, *words: str, ok: bool | None = True) -> Run:
    return lab.command(*words, "--kubeconfig", str(cluster.plane.kubeconfig_path)).wait(ok=ok)


def status(lab: Lab, cluster: Cluster) -> Json:
    """Of the cluster's one pool, with `exitCode` and whether each condition holds."""
    run = command(lab, cluster, "status", "--json", ok=None)
    pools: list[Json] = json.loads(run.output)["pools"]
    (pool,) = pools
    pool["exitCode"] = run.code
    pool.update((entry["type"], entry["status"] == "True") for entry in pool["conditions"])
    return pool


def cordoned(cluster: Cluster) -> list[str]:
    return [node["metadata"]["name"] for node in cluster.live_nodes() if node["spec"].get("unschedulable")]
