"""Ingress controllers, DaemonSets that serve, and data planes other than kube-proxy."""

from contextlib import closing

import pytest

from lab import manifests, workloads
from lab.eks.api import Aws
from lab.eks.groups import CLUSTER, SUBNETS
from lab.findings import advised_hook, blockers, finding, offered
from lab.harness import QUICK_ROLLOUT
from lab.loop import wait_until
from lab.node_balancer import NodeBalancer
from lab.scenario import Scenario

needs_add_ons = pytest.mark.skipif(
    not manifests.ADD_ONS.is_dir(), reason="there is no folder shared/addons beside the project"
)


def test_a_daemon_set_is_withdrawn_and_stopped_before_its_machine_goes(lab):
    scenario = Scenario(lab)
    anywhere = {"tolerations": [{"operator": "Exists"}]}
    scenario.cluster.deploy(
        workloads.daemon_set("webhook"),
        workloads.service("webhook"),
        workloads.daemon_set("tolerant", pod_spec=anywhere),
        workloads.service("tolerant"),
        workloads.daemon_set("agent"),
    )

    scenario.replace()

    scenario.assert_replaced()
    scenario.seen.assert_no_failed_request()
    for pod in scenario.timeline.old("webhook") + scenario.timeline.old("tolerant"):
        assert pod.withdrawn < pod.told_to_stop <= pod.gone < scenario.timeline.stopped(pod.node)
    assert not any(pod.evicted for pod in scenario.timeline.old("agent"))


@pytest.mark.slow
def test_a_hold_leaves_the_old_nodes_their_daemon_set_pods(lab):
    scenario = Scenario(lab)
    scenario.cluster.deploy(workloads.daemon_set("webhook"), workloads.service("webhook"))

    scenario.replace(rollout={"hold": "beforeRemoval"})

    assert scenario.stack.outputs()["held"]
    assert set(scenario.old_nodes) < set(scenario.cluster.placement("webhook").values())


@pytest.mark.slow
@needs_add_ons
def test_the_stock_ingress_of_exoscale_is_refused_until_it_has_the_hook_that_is_printed(lab):
    scenario = Scenario(lab, rollout={"trafficDelay": None, "deregisterDelay": None})
    manifests.deploy(scenario.cluster, manifests.ADD_ONS / "ingress-nginx-exoscale.yaml")
    ingress = "ingress-nginx/ingress-nginx-controller"
    lab.cloud.bind_balancer(scenario.old_pool, ingress, check_seconds=5)
    scenario.stack.edit(triggers={"image": "2"})

    hook = advised_hook(finding(blockers(scenario.stack.preview(ok=False).output), ingress, "local-traffic"))
    manifests.edit_daemon_set(scenario.cluster, ingress, {"name": "controller"} | hook)
    wait_until(lambda: len(scenario.cluster.balancers[0].healthy_nodes()) == 2, "the balancer")
    scenario.replace()

    assert scenario.run.code == 0, scenario.run.output
    assert scenario.seen.requests["balancer:" + ingress]
    scenario.seen.assert_no_failed_request()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["deployment", "stateful_set", "daemon_set"])
@pytest.mark.parametrize("then", ["finished", "taken back"])
def test_a_local_ingress_needs_no_hook_where_its_node_can_leave_the_balancer(lab, kind, then):
    cluster = lab.add_kubernetes()
    with closing(Aws(cluster)) as aws:
        config = {"nodeRoleArn": aws.groups.node_role, "subnetIds": list(SUBNETS)}
        stack = lab.example("eks-yaml").stack("dev", clusterName=CLUSTER, size=2, **config)
        stack.env = aws.environment()
        stack.edit(rollout=QUICK_ROLLOUT | {"deregisterDelay": "6s"})
        stack.up()
        replicas = {} if kind == "daemon_set" else {"replicas": 2, "one_per_node": True}
        cluster.deploy(
            getattr(workloads, kind)("ingress", **replicas),
            workloads.service("ingress", traffic_policy="Local"),
        )
        balancer = NodeBalancer(cluster, "ingress", lag_seconds=4)
        wait_until(lambda: len(balancer.healthy_nodes()) == 2, "the balancer")
        old_members = set(balancer.healthy_nodes())
        before = stack.project.program
        stack.edit(
            triggers={"image": "2"}, rollout={"hold": "never" if then == "finished" else "beforeRemoval"}
        )

        with cluster.witness() as seen:
            stack.up()
            assert not old_members & set(balancer.healthy_nodes())
            if then == "taken back":
                stack.project.program = before
                stack.up()
                assert set(balancer.healthy_nodes()) == old_members

        seen.assert_no_failed_request()
        assert not cluster.leftovers()


def on_cilium(lab, version):
    scenario = Scenario(lab)
    agent = workloads.daemon_set(
        "cilium", labels={"k8s-app": "cilium"}, container={"image": f"example.test/cilium:v{version}"}
    )
    scenario.cluster.deploy(agent)
    scenario.cluster.proxy.keeps_unlisted = False
    scenario.cluster.proxy.keeps_unready = version != "1.18.1"
    return scenario


@pytest.mark.slow
def test_a_cilium_that_resets_a_withdrawn_pods_connections_is_one_finding(lab):
    scenario = on_cilium(lab, "1.18.1")
    scenario.cluster.deploy(
        *workloads.small(), workloads.deployment("hooked", stop_after=2), workloads.service("hooked")
    )
    scenario.stack.edit(triggers={"image": "2"})

    refusal = blockers(scenario.stack.preview(ok=False).output)
    assert "default/pair, default/single" in finding(refusal, "Cilium 1.18.1", "resets-connections")
    scenario.replace(rollout=offered(refusal))

    scenario.assert_replaced()
    assert not scenario.seen.failed["hooked"]
    assert not [failure for failure in scenario.seen.failures if "reset" in failure.cause]


@pytest.mark.slow
def test_a_later_cilium_needs_no_hook(lab):
    scenario = on_cilium(lab, "1.18.5")
    scenario.cluster.deploy(*workloads.small())

    scenario.replace()

    scenario.assert_replaced()
    scenario.seen.assert_no_failed_request()


@pytest.mark.slow
def test_the_witness_sees_the_resets_of_a_data_plane_that_the_provider_does_not_know(lab):
    scenario = Scenario(lab)
    scenario.cluster.proxy.keeps_unready = False
    scenario.cluster.deploy(*workloads.small())

    scenario.replace()

    assert sum("reset" in failure.cause for failure in scenario.seen.failures) >= 3
