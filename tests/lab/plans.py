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


def _owners_of(pod: Json) -> list[tuple[str, str]]:
    """By namespace and name, with a Deployment in place of its ReplicaSet."""
    meta = pod["metadata"]
    suffix = "-" + meta.get("labels", {}).get("pod-template-hash", "")
    return [
        (meta["namespace"], owner["name"].removesuffix(suffix)) for owner in meta.get("ownerReferences", [])
    ]


def workloads_behind(cluster: Cluster, service: str) -> set[str]:
    """From the witness's name for a Service to the plan's names for its workloads."""
    namespace, _, name = service.rpartition("/")
    namespace = namespace or "default"
    selector = cluster.kube.get("Service", name, namespace)["spec"].get("selector")
    if not selector:
        return set()
    pods = cluster.kube.list("Pod", ",".join(map("=".join, selector.items())), namespace=namespace)
    return {"/".join(owner) for pod in pods for owner in _owners_of(pod)}


def planned_shortfall(cluster: Cluster, plan: Json) -> dict[str, int]:
    """By the witness's names for the workloads, which come from their pods."""
    names = {owner: workload_of(pod) for pod in cluster.kube.list("Pod") for owner in _owners_of(pod)}
    lost = {
        (item["namespace"], item["name"]): item["ready"] - item["fewestReady"] for item in plan["workloads"]
    }
    return {names[key]: count for key, count in lost.items() if count}


def seconds_of_last_run(cluster: Cluster) -> float:
    maps = cluster.kube.list("ConfigMap", namespace="kube-system")
    (record,) = (item["data"]["record.json"] for item in maps if "record.json" in item.get("data", {}))
    run = json.loads(record)["history"][-1]
    return (datetime.fromisoformat(run["endedAt"]) - datetime.fromisoformat(run["startedAt"])).total_seconds()
