"""The peers that run in a cluster. Each starts all new nodes at once, and never runs fewer than before."""

from collections.abc import Callable, Sequence
from contextlib import closing

from bench.meter import PATIENCE, REQUESTS, Meter
from lab.backends import real_cluster_api
from lab.backends.cluster_api import TEMPLATES
from lab.cluster import Cluster
from lab.harness import Lab
from lab.karpenter import Karpenter
from lab.kube import is_ready
from lab.loop import Json, wait_until


def karpenter(lab: Lab, nodes: int, workloads: Sequence[Json]) -> dict[str, float]:
    cluster = lab.add_kubernetes()
    with closing(Karpenter(cluster, nodes, lab.directory / "karpenter.log")) as controller:
        return _measure(cluster, nodes, workloads, controller.cause_drift)


def cluster_api(lab: Lab, nodes: int, workloads: Sequence[Json]) -> dict[str, float]:
    cluster = lab.add_kubernetes()
    with closing(real_cluster_api.Adapter(lab, cluster)) as management:
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "100%", "maxUnavailable": 0}}
        management.add_pool("workers", management.native_spec(nodes) | {"rollout": {"strategy": strategy}})
        change = {"spec": {"template": {"spec": {"infrastructureRef": {"name": TEMPLATES[1]}}}}}
        return _measure(
            cluster, nodes, workloads, lambda: cluster.kube.call("PATCH", management.path("workers"), change)
        )


def _measure(
    cluster: Cluster, nodes: int, workloads: Sequence[Json], change: Callable[[], object]
) -> dict[str, float]:
    def open_nodes() -> int:
        return sum(is_ready(node) and not node["spec"].get("taints") for node in cluster.kube.list("Node"))

    wait_until(lambda: open_nodes() == nodes, "the first nodes to take pods", PATIENCE)
    cluster.deploy(*workloads, wait=False)
    cluster.wait_until_whole(*workloads, timeout=PATIENCE)
    meter = Meter(cluster)
    with cluster.witness() as seen:
        change()
        end = meter.wait_for_pods()
        meter.wait_for_machines()
    measures = meter.measures(end, seen)
    del measures[REQUESTS]  # the audit log leaves out the controllers' own
    return measures
