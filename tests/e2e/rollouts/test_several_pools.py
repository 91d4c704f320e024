"""Two pools of one cluster are replaced in the same `up`."""

import pytest

from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled, pool_resource
from lab.loop import Json
from lab.timeline import Timeline
from lab.workloads import budget, deployment, service, stateful_set

pytestmark = pytest.mark.slow

POOLS = ("front", "back")


def has_begun(node: Json) -> bool:
    return "safenodepool/run" in node["metadata"].get("annotations", {})


@pytest.mark.parametrize("strategies", [("blueGreen", "blueGreen"), ("blueGreen", "rolling")], ids="-".join)
def test_no_pod_moves_to_a_node_whose_rollout_has_begun(
    lab: Lab, sks: SksCluster, cluster: Cluster, strategies: tuple[str, str]
) -> None:
    resources = {
        name: pool_resource(sks, rollout={"strategy": strategy})
        for name, strategy in zip(POOLS, strategies, strict=True)
    }
    stack = lab.project({"resources": resources}).stack("dev")
    stack.up()
    old = [node for pool in sks.pools for node in pool.nodes]
    cluster.wait_for_nodes(old)
    cluster.deploy(
        *(deployment("web", 4), budget("web", max_unavailable=1), service("web")),
        *(stateful_set("db", 3, one_per_node=True), service("db")),
        *(deployment(name, pod_spec={"nodeSelector": {"safenodepool/pool": name}}) for name in POOLS),
        *map(service, POOLS),
    )
    for name in POOLS:
        stack.edit(name, triggers={"image": "2"})
    timeline = Timeline(cluster)

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert seen.shortfall == {"db": 1}
    assert timeline.most_pods["web"] == 4 + 1, "both pools surged it at once"
    assert_settled(sks, pools=2)
    assert not set(old) & {node for pool in sks.pools for node in pool.nodes}
    misplaced = [pod for pod in timeline.pods() if not pod.original and pod.node in old]
    assert not [pod.name for pod in misplaced if timeline.first(pod.node, has_begun) < pod.created]
