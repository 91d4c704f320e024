"""Traffic leaves a pod that has no preStop hook before the pod stops."""

import pytest

from lab.admission import Webhook
from lab.faults import Match
from lab.kube import is_withdrawn
from lab.loop import wait_until
from lab.scenario import Scenario, lab_for_module
from lab.timeline import NEVER
from lab.workloads import budget, deployment, service, stateful_set

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("traffic")]

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
DELAY = 2
DEREGISTER = 10
WATCH_LAG = 0.3  # the timeline may hear of a write later than the provider


def served(build, name, replicas=1, **options):
    return [build(name, replicas, **options), service(name)]


def ingress_to_pods(name):
    metadata = {"name": name, "annotations": {"alb.ingress.kubernetes.io/target-type": "ip"}}
    backend = {"service": {"name": name, "port": {"number": 80}}}
    return {"kind": "Ingress", "metadata": metadata, "spec": {"defaultBackend": backend}}


def time_out_of_service(scenario, workload):
    return min(pod.told_to_stop - pod.withdrawn for pod in scenario.timeline.old(workload)) + WATCH_LAG


@pytest.fixture(scope="module")
def moved(planes, tmp_path_factory):
    with lab_for_module(planes, tmp_path_factory) as lab:
        scenario = Scenario(lab)
        node_port = service("behind-ingress")
        node_port["spec"]["type"] = "NodePort"
        scenario.cluster.deploy(
            *served(deployment, "lone"),
            *served(deployment, "three", 3),
            budget("three", max_unavailable=1),
            *served(stateful_set, "pair", 2),
            budget("pair", min_available=1),
            *served(stateful_set, "only"),
            *served(deployment, "hooked", stop_after=DELAY),
            *served(deployment, "direct"),
            ingress_to_pods("direct"),
            deployment("behind-ingress"),
            node_port,
        )
        delays = {"trafficDelay": f"{DELAY}s", "deregisterDelay": f"{DEREGISTER}s"}
        scenario.replace(rollout=delays | {"overrides": [{"workload": "only", "allowGap": True}]})
        return scenario


def test_only_the_workload_that_may_have_a_gap_fails_a_request(moved):
    moved.assert_replaced()
    assert set(moved.seen.failed) == {"only"}
    assert "Accepted for default/only" in moved.run.output


@pytest.mark.parametrize("workload", ["lone", "three", "pair"])
def test_a_pod_is_out_of_its_service_for_the_delay_before_it_is_evicted(moved, workload):
    moved.assert_moved(workload)
    assert time_out_of_service(moved, workload) >= DELAY, moved.timeline.story(workload)
    assert moved.seen.shortfall.get(workload, 0) == (1 if workload == "pair" else 0)


def test_a_withdrawn_pod_counts_against_max_surge(moved):
    assert moved.timeline.most_pods["three"] == 4, moved.timeline.story("three")


@pytest.mark.parametrize("workload", ["hooked", "only"])
def test_a_pod_with_a_hook_and_a_last_endpoint_are_not_withdrawn(moved, workload):
    assert [pod.withdrawn for pod in moved.timeline.old(workload)] == [NEVER]


def test_a_balancer_that_sends_to_pods_has_time_to_register_one_and_to_drop_the_other(moved):
    (old,), (new,) = moved.timeline.old("direct"), moved.timeline.new("direct")
    assert old.withdrawn - new.ready + WATCH_LAG >= DEREGISTER
    assert time_out_of_service(moved, "direct") >= DEREGISTER


def test_nodes_leave_the_balancer_of_a_node_port_service(moved):
    for node in moved.old_nodes:
        excluded = moved.timeline.first(node, lambda state: EXCLUDED in state["metadata"]["labels"])
        assert excluded + DEREGISTER <= moved.timeline.stopped(node) + WATCH_LAG


def test_requests_fail_with_no_traffic_delay(lab):
    scenario = Scenario(lab)
    scenario.cluster.deploy(*served(deployment, "three", 3))
    scenario.replace(rollout={"trafficDelay": "0s"})
    scenario.assert_replaced()
    assert scenario.seen.failed["three"]


def test_an_operator_that_ignores_dry_runs_is_asked_in_earnest(lab):
    scenario = Scenario(lab)
    scenario.cluster.deploy(*served(stateful_set, "kafka", 2))
    asked = set()

    def make_way_once_asked(request):
        if request["name"] in asked:
            return None
        if not request["dryRun"]:
            asked.add(request["name"])
        return "the operator will make way"

    Webhook(scenario.cluster, "cleaner", "pods/eviction", make_way_once_asked)
    scenario.replace()

    scenario.assert_replaced()
    scenario.seen.assert_no_failed_request()


@pytest.mark.parametrize("way", ["condition", "label"])
def test_a_kill_leaves_no_pod_out_of_its_service_for_good(lab, way):
    scenario = Scenario(lab)
    if way == "label":  # a kubelet would undo the condition sooner
        scenario.stack.edit(rollout={"trafficDelay": "12s"})
    cluster, stack = scenario.cluster, scenario.stack
    cluster.deploy(*served(deployment, "web"))
    withdrawal = Match("PATCH", "/pods/", "safenodepool/withdrawn" if way == "label" else "Withdrawn")
    killed = cluster.faults.on(withdrawal, lambda: lab.runs()[-1].stop())

    def withdrawn():
        return [pod for pod in cluster.kube.list("Pod") if is_withdrawn(pod)]

    stack.edit(triggers={"image": "2"})
    with cluster.witness() as seen:
        run = stack.start_up()
        killed.wait()
        run.wait()
        if way == "condition":
            wait_until(lambda: not withdrawn(), "the kubelet to put the pod back")
            stack.edit(triggers=None)
        else:
            assert withdrawn()
        stack.unlock()
        stack.up()

    seen.assert_no_failed_request()
    (pool,) = scenario.sks.pools
    assert (pool is scenario.old_pool) == (way == "condition")
    cluster.wait_until_whole()
    assert not withdrawn()
