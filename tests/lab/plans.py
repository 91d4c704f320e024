"""Holds the plan of `safenodepool check --json` against what a rollout then did."""

import json
from datetime import datetime

from lab.cluster import Cluster
from lab.harness import Lab
from lab.loop import Json
from lab.pods import workload_of


def check(lab: Lab, cluster: Cluster, *flags: str) -> str:
    """What `check` prints for the pool `workers`."""
    where = ("--selector", "safenodepool/pool=workers", "--kubeconfig", str(cluster.plane.kubeconfig_path))
    return lab.command("check", *where, *flags).wait().output


def checked(lab: Lab, cluster: Cluster, *flags: str) -> Json:
    output = check(lab, cluster, "--json", *flags)
    result: Json = json.loads(output[output.index("{") :])
    return result


def planned_shortfall(cluster: Cluster, plan: Json) -> dict[str, int]:
    """By the witness's names for the workloads, which come from their pods."""
    names = {}
    for pod in cluster.kube.list("Pod"):
        meta = pod["metadata"]
        suffix = "-" + meta.get("labels", {}).get("pod-template-hash", "")
        for owner in meta.get("ownerReferences", []):
            names[meta["namespace"], owner["name"].removesuffix(suffix)] = workload_of(pod)
    lost = {
        (item["namespace"], item["name"]): item["ready"] - item["fewestReady"] for item in plan["workloads"]
    }
    return {names[key]: count for key, count in lost.items() if count}


def seconds_of_last_run(cluster: Cluster) -> float:
    maps = cluster.kube.list("ConfigMap", namespace="kube-system")
    (record,) = (item["data"]["record.json"] for item in maps if "record.json" in item.get("data", {}))
    run = json.loads(record)["history"][-1]
    return (datetime.fromisoformat(run["endedAt"]) - datetime.fromisoformat(run["startedAt"])).total_seconds()
