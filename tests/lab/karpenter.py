"""Karpenter's real controller with its kwok provider, whose Nodes the lab's kubelets take over."""

from pathlib import Path

import yaml

from lab.cluster import Cluster
from lab.daemon import require_own_network, start_daemon
from lab.kube import Informer
from lab.loop import Json, on_loop, wait_until
from lab.machine import Machine
from lab.paths import ROOT

_FOLDER = ROOT / ".tools" / "karpenter"
_NODE_POOL = "/apis/karpenter.sh/v1/nodepools/workers"


class Karpenter:
    """One static NodePool, whose budget lets all nodes be replaced at once."""

    def __init__(self, cluster: Cluster, size: int, log: Path) -> None:
        assert _FOLDER.exists(), "Karpenter is not built: run `scripts/tools.sh karpenter`"
        require_own_network("make bench")
        self._cluster = cluster
        cluster.install_definitions(
            yaml.load(path.read_text(), yaml.CSafeLoader) for path in _FOLDER.glob("crds/*")
        )
        self._follow_nodes()
        command = [
            "env",
            f"KUBECONFIG={cluster.plane.kubeconfig_path}",
            str(_FOLDER / "karpenter"),
            "--disable-leader-election",
            "--feature-gates=StaticCapacity=true",
        ]
        self._process = start_daemon(command, log)
        node_class = {"kind": "KWOKNodeClass", "name": "default", "group": "karpenter.kwok.sh"}
        cluster.kube.call(
            "POST",
            "/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses",
            {
                "apiVersion": "karpenter.kwok.sh/v1alpha1",
                "kind": "KWOKNodeClass",
                "metadata": {"name": "default"},
            },
        )
        of_one_type = {
            "key": "node.kubernetes.io/instance-type",
            "operator": "In",
            "values": ["c-4x-amd64-linux"],
        }
        spec = {
            "replicas": size,
            "disruption": {"consolidateAfter": "Never", "budgets": [{"nodes": "100%"}]},
            "template": {"spec": {"nodeClassRef": node_class, "requirements": [of_one_type]}},
        }
        pool = {
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": "workers"},
            "spec": spec,
        }
        cluster.kube.call("POST", _NODE_POOL.rpartition("/")[0], pool)
        wait_until(lambda: self._initialized() == size, lambda: f"Karpenter's nodes:\n{log.read_text()}", 120)

    def cause_drift(self) -> None:
        self._cluster.kube.call(
            "PATCH", _NODE_POOL, {"spec": {"template": {"metadata": {"labels": {"turn": "2"}}}}}
        )

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _initialized(self) -> int:
        return sum(
            "karpenter.sh/initialized" in node["metadata"]["labels"]
            for node in self._cluster.kube.list("Node")
        )

    @on_loop
    def _follow_nodes(self) -> None:
        informer = Informer(self._cluster.client, "Node")
        informer.listeners.append(self._on_node)
        self._cluster.tasks.spawn(informer.follow())

    def _on_node(self, node: Json, gone: bool) -> None:
        nodes, name = self._cluster.nodes, node["metadata"]["name"]
        if gone:
            nodes.stop(name, remove_node=False)
        elif name not in nodes.machines:
            address = f"192.0.2.{len(nodes.machines) % 250}"
            nodes.start(Machine(name, name, node["spec"]["providerID"], "v1.33.4", 4, 8 << 30, address))
            nodes.set_ready(name, True)
