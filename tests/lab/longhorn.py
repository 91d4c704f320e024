"""Longhorn's controllers in small, on its own custom resources. They follow longhorn-manager's source."""

import time
from contextlib import AbstractContextManager

import yaml

from lab import manifests, storage, workloads
from lab.cluster import Cluster
from lab.kube import is_ready, path_of
from lab.loop import Json, timestamp, wait_until
from lab.reconciler import reconciling

MANIFEST = manifests.ADD_ONS / "longhorn.yaml"
NAMESPACE = "longhorn-system"
_API_VERSION = "longhorn.io/v1beta2"
_MOVING_POLICY = "block-for-eviction"


class Longhorn:
    """It never replaces a replica whose node has gone: the real one waits for 600 s first."""

    def __init__(self, cluster: Cluster, policy: str, rebuild_seconds: float = 4) -> None:
        self.fewest_copies: dict[str, int] = {}  # by volume: healthy, and on machines that run
        self.rebuilds = True
        self._cluster = cluster
        self._rebuild_seconds = rebuild_seconds
        self._rebuilding_since: dict[str, float] = {}
        self._policy = policy
        items = filter(None, yaml.safe_load_all(MANIFEST.read_text()))
        definitions = [item for item in items if item["kind"] == "CustomResourceDefinition"]
        cluster.deploy(*(d for d in definitions if not cluster.kube.find(d["kind"], d["metadata"]["name"])))
        cluster.kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
        cluster.deploy({"kind": "ConfigMap", "metadata": {"name": "lab", "namespace": NAMESPACE}})
        self._create("Setting", "node-drain-policy", {"value": policy})

    def set_policy(self, policy: str) -> None:
        self._policy = policy
        self._cluster.kube.call("PATCH", self._path("Setting", "node-drain-policy"), {"value": policy})

    def add_volume(self, name: str, nodes: list[str]) -> None:
        """Also makes its claim, which has the same name."""
        volume, claim = storage.disk(name)
        volume["spec"]["csi"] = {"driver": "driver.longhorn.io", "volumeHandle": name}
        self._create("Volume", name, {"spec": {"numberOfReplicas": len(nodes)}})
        for node in nodes:
            self._add_replica(name, node, timestamp())
        self._cluster.deploy(volume, claim)
        self.fewest_copies[name] = len(nodes)

    def running(self) -> AbstractContextManager[None]:
        self._run_instance_managers()
        wait_until(lambda: all(map(is_ready, self._managers().values())), "the instance managers")
        return reconciling(self._run_instance_managers, self._move_replicas, self.count_copies)

    def count_copies(self) -> None:
        machines = self._cluster.nodes.machines
        for volume, fewest in self.fewest_copies.items():
            specs = (replica["spec"] for replica in self._replicas_of(volume))
            copies = sum(bool(spec["healthyAt"]) and machines[spec["nodeID"]].alive for spec in specs)
            self.fewest_copies[volume] = min(fewest, copies)

    def _path(self, kind: str, name: str = "") -> str:
        return path_of(kind, name, NAMESPACE, _API_VERSION)

    def _create(self, kind: str, name: str, fields: Json) -> Json:
        metadata = {"name": name, "namespace": NAMESPACE}
        return self._cluster.kube.create(
            {"apiVersion": _API_VERSION, "kind": kind, "metadata": metadata} | fields
        )

    def _list(self, kind: str) -> list[Json]:
        return list(self._cluster.kube.call("GET", self._path(kind))["items"])

    def _replicas_of(self, volume: str) -> list[Json]:
        return [replica for replica in self._list("Replica") if replica["spec"]["volumeName"] == volume]

    def _add_replica(self, volume: str, node: str, healthy_at: str) -> None:
        spec = {"volumeName": volume, "nodeID": node, "active": True, "healthyAt": healthy_at, "failedAt": ""}
        self._create("Replica", f"{volume}-{node}", {"spec": spec})

    def _managers(self) -> dict[str, Json]:
        pods = self._cluster.kube.list("Pod", "longhorn.io/component=instance-manager", NAMESPACE)
        return {pod["spec"]["nodeName"]: pod for pod in pods}

    def _open_nodes(self) -> set[str]:
        nodes = filter(is_ready, self._cluster.live_nodes())
        return {node["metadata"]["name"] for node in nodes if not node["spec"].get("unschedulable")}

    def _run_instance_managers(self) -> None:
        """Each open node has one. Its budget goes once the node is cordoned, and the policy allows it."""
        kube, managers, open_nodes = self._cluster.kube, self._managers(), self._open_nodes()
        owners = {item["metadata"]["name"]: item for item in self._list("InstanceManager")}
        for node in open_nodes:
            name = "instance-manager-" + node
            if node not in managers:
                owner = owners.get(name) or self._create("InstanceManager", name, {"spec": {"nodeID": node}})
                pod = workloads.bare_pod(
                    name,
                    namespace=NAMESPACE,
                    labels={"longhorn.io/component": "instance-manager"},
                    pod_spec={"nodeName": node, "restartPolicy": "Never"},
                )
                kube.create(workloads.owned_by(owner, pod))
            if not kube.find("PodDisruptionBudget", name, NAMESPACE):
                kube.create(workloads.budget(name, min_available=1, namespace=NAMESPACE))
        holders = {replica["spec"]["nodeID"] for replica in self._list("Replica")}
        for node in managers.keys() - open_nodes:
            is_held = self._policy == _MOVING_POLICY and node in holders
            if not is_held and kube.find("PodDisruptionBudget", "instance-manager-" + node, NAMESPACE):
                kube.delete("PodDisruptionBudget", "instance-manager-" + node, NAMESPACE)

    def _move_replicas(self) -> None:
        """One more replica at a time is built, and then one on a cordoned node is deleted."""
        if self._policy != _MOVING_POLICY or not self.rebuilds:
            return
        kube, open_nodes = self._cluster.kube, self._open_nodes()
        for volume in self._list("Volume"):
            name, wanted = volume["metadata"]["name"], volume["spec"]["numberOfReplicas"]
            replicas = {replica["spec"]["nodeID"]: replica for replica in self._replicas_of(name)}
            new = [
                replica["metadata"]["name"]
                for replica in replicas.values()
                if not replica["spec"]["healthyAt"]
            ]
            evicted, free = sorted(replicas.keys() - open_nodes), sorted(open_nodes - replicas.keys())
            if new:
                since = self._rebuilding_since.setdefault(new[0], time.monotonic())
                if time.monotonic() - since >= self._rebuild_seconds:
                    kube.call("PATCH", self._path("Replica", new[0]), {"spec": {"healthyAt": timestamp()}})
            elif evicted and len(replicas) > wanted:
                kube.call("DELETE", self._path("Replica", f"{name}-{evicted[0]}"))
            elif evicted and free:
                self._add_replica(name, free[0], "")
