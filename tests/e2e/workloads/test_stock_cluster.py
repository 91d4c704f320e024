"""The usual system workloads move with no override. One rollout moves them all."""

import pytest

from lab.admission import Webhook
from lab.harness import ControlPlanes
from lab.loop import Json
from lab.machine import PodFault
from lab.scenario import Scenario, lab_for_module
from lab.timeline import NEVER
from lab.workloads import budget, daemon_set, deployment, service

pytestmark = pytest.mark.xdist_group("stock_cluster")

SYSTEM = "kube-system"
START_UP_TAINT = {"key": "node.cilium.io/agent-not-ready", "effect": "NoSchedule"}
EVERY_TAINT = {"tolerations": [{"operator": "Exists"}]}
CRITICAL = {"priorityClassName": "system-cluster-critical"}
NODE_AGENT = EVERY_TAINT | {"priorityClassName": "system-node-critical", "hostNetwork": True}


def system_workloads() -> list[Json]:
    addon = CRITICAL | {"tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}]}
    scratch = {
        "volumes": [{"name": "socket", "emptyDir": {}}, {"name": "certs", "hostPath": {"path": "/etc/ssl"}}]
    }
    return [
        daemon_set("cni", namespace=SYSTEM, pod_spec=NODE_AGENT),
        daemon_set("csi-node", namespace=SYSTEM, pod_spec=NODE_AGENT),
        deployment("coredns", 2, namespace=SYSTEM, pod_spec=addon, one_per_node=True),
        budget("coredns", max_unavailable=1, namespace=SYSTEM),
        deployment(
            "cilium-operator",
            2,
            {"strategy": {"rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "50%"}}},
            namespace=SYSTEM,
            one_per_node=True,
            pod_spec=EVERY_TAINT | CRITICAL | {"hostNetwork": True},
            container={"ports": [{"containerPort": 9963, "hostPort": 9963}]},
        ),
        deployment(
            "calico-controllers", 1, {"strategy": {"type": "Recreate"}}, namespace=SYSTEM, pod_spec=addon
        ),
        deployment("csi-controller", 2, namespace=SYSTEM, pod_spec=addon | scratch),
        deployment("metrics-server", namespace=SYSTEM, pod_spec=addon),
        *(service(name, namespace=SYSTEM) for name in ("coredns", "metrics-server")),
        *(deployment("gatekeeper", namespace="policy"), service("gatekeeper", namespace="policy")),
        *(deployment("shop", 2), service("shop")),
    ]


class Stock(Scenario):
    def set_up(self) -> None:
        cluster = self.cluster
        cluster.deploy(*system_workloads())

        def admit_while_served(_: Json) -> str | None:
            served = any(cluster.pods.answers(e.pod_uid) for e in cluster.proxy.targets("policy/gatekeeper"))
            return None if served else "no endpoints available for service gatekeeper"

        self.gatekeeper = Webhook(cluster, "gatekeeper", "pods", admit_while_served)
        cluster.nodes.new_machines.taints = [START_UP_TAINT]
        cluster.nodes.new_machines.pod_faults = [PodFault("kube-system/cni", extra_delay=3)]

    def lift_the_start_up_taints(self) -> None:
        def agents() -> list[str]:
            return [pod.node for pod in self.timeline.new("kube-system/cni") if pod.ready < NEVER]

        self.wait_for("the CNI is ready", lambda: len(agents()) == 2)
        for node in agents():
            self.cluster.kube.patch("Node", node, {"spec": {"taints": None}})


@pytest.fixture(scope="module")
def stock(planes: ControlPlanes, tmp_path_factory: pytest.TempPathFactory) -> Stock:
    with lab_for_module(planes, tmp_path_factory) as lab:
        scenario = Stock(lab)
        scenario.set_up()
        with scenario.replacing():
            scenario.lift_the_start_up_taints()
        return scenario


def test_a_stock_cluster_needs_no_override(stock: Stock) -> None:
    stock.assert_replaced()
    stock.seen.assert_no_failed_request()


def test_nothing_moves_before_the_new_nodes_have_a_network(stock: Stock) -> None:
    def usable(node: Json) -> bool:
        return not node["spec"].get("taints")

    first_move = min(min(pod.detached, pod.told_to_stop) for pod in stock.timeline.pods() if pod.original)
    assert max(pod.ready for pod in stock.timeline.new("kube-system/cni")) < first_move
    assert max(stock.timeline.first(node, usable) for node in stock.new_nodes) < first_move


def test_dns_moves_one_pod_at_a_time_and_answers_throughout(stock: Stock) -> None:
    stock.assert_surged("kube-system/coredns")
    assert stock.timeline.most_pods["kube-system/coredns"] == 3
    assert stock.seen.requests["kube-system/coredns"]


def test_an_operator_that_tolerates_every_taint_lands_on_the_new_nodes(stock: Stock) -> None:
    stock.assert_surged("kube-system/cilium-operator")


def test_a_lone_recreate_controller_needs_no_consent_to_restart(stock: Stock) -> None:
    stock.assert_evicted_one_at_a_time("kube-system/calico-controllers")
    assert "kube-system/calico-controllers: it restarts" in stock.run.output


@pytest.mark.parametrize("workload", ["csi-controller", "metrics-server"])
def test_an_add_on_surges_whatever_its_scratch_volumes(stock: Stock, workload: str) -> None:
    stock.assert_surged(f"kube-system/{workload}")


def test_a_webhook_that_admits_its_own_pods_is_never_without_a_backend(stock: Stock) -> None:
    stock.assert_surged("policy/gatekeeper")
    assert "policy" in {request["namespace"] for request in stock.gatekeeper.requests}
    assert not stock.gatekeeper.denials


@pytest.mark.parametrize("workload", ["cni", "csi-node"])
def test_node_agents_run_until_their_machine_goes(stock: Stock, workload: str) -> None:
    pods = stock.timeline.old(f"kube-system/{workload}")
    assert len(pods) == 2
    assert all(stock.timeline.stopped(pod.node) < pod.told_to_stop for pod in pods)
