"""A database operator in small: it keeps three instances, and guards the primary with a budget."""

from lab import workloads
from lab.cluster import Cluster
from lab.kube import is_ready
from lab.loop import Json, wait_until
from lab.reconciler import reconciling

NAME = "pg"
INSTANCES = 3


class DatabaseOperator:
    """Runs from `with` to its end. It hands over only while both replicas are ready on open nodes."""

    def __init__(self, cluster: Cluster) -> None:
        self.switchovers = 0
        self._kube = cluster.kube
        self._loop = reconciling(self._reconcile)
        owner = self._kube.create({"kind": "ConfigMap", "metadata": {"name": NAME, "namespace": "default"}})
        reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": NAME, "uid": owner["metadata"]["uid"]}
        self._owned = {"ownerReferences": [reference | {"controller": True}]}

    def __enter__(self) -> "DatabaseOperator":
        for role in ("primary", "replica"):
            budget = workloads.budget(NAME, min_available=1, name=f"{NAME}-{role}")
            budget["spec"]["selector"]["matchLabels"]["role"] = role
            budget["metadata"] |= self._owned
            self._kube.create(budget)
        self._start(0, "primary")
        self._loop.__enter__()
        wait_until(lambda: sum(map(is_ready, self._pods())) == INSTANCES, "the database's instances")
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.__exit__(None, None, None)

    def _pods(self) -> list[Json]:
        return self._kube.list("Pod", f"app={NAME}")

    def _start(self, ordinal: int, role: str) -> None:
        pod = workloads.bare_pod(f"{NAME}-{ordinal}", labels={"app": NAME, "role": role})
        pod["metadata"] |= self._owned
        self._kube.create(pod)

    def _reconcile(self) -> None:
        pods = {pod["metadata"]["name"]: pod for pod in self._pods()}
        for ordinal in range(INSTANCES):
            if f"{NAME}-{ordinal}" not in pods:
                self._start(ordinal, "replica")
        nodes = self._kube.list("Node")
        closed = {node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")}
        primaries = [name for name, pod in pods.items() if pod["metadata"]["labels"]["role"] == "primary"]
        fit = [
            name
            for name, pod in pods.items()
            if is_ready(pod)
            and pod["spec"]["nodeName"] not in closed
            and "deletionTimestamp" not in pod["metadata"]
        ]
        if primaries and primaries[0] not in fit and len(fit) == INSTANCES - 1:
            for name, role in ((fit[0], "primary"), (primaries[0], "replica")):
                self._kube.patch("Pod", name, {"metadata": {"labels": {"role": role}}})
            self.switchovers += 1
