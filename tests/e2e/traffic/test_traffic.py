"""Traffic leaves a pod before the pod stops."""

import pytest

from lab.admission import Webhook
from lab.faults import Match
from lab.findings import plan_line
from lab.kube import is_withdrawn
from lab.loop import wait_until
from lab.scenario import Scenario, lab_for_module
from lab.timeline import NEVER
from lab.workloads import budget, deployment, service, stateful_set

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("traffic")]

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"
DELAY = 2
DEREGISTER = 10
TIME_TO_LISTEN = 30
MISSING_SLEEP = {
    "image": "example.test/app:distroless",
    "lifecycle": {"preStop": {"exec": {"command": ["sleep", "5"]}}},
}
WATCH_LAG = 0.3  # the timeline may hear of a write later than the provider


def served(build, name, replicas=1, **options):
    return [build(name, replicas, **options), service(name)]


def ingress_to_pods(name):
    metadata = {"name": name, "annotations": {"alb.ingress.kubernetes.io/target-type": "ip"}}
    backend = {"service": {"name": name, "port": {"number": 80}}}
    return {"kind": "Ingress", "metadata": metadata, "spec": {"defaultBackend": backend}}


def own_service(pod):
    item = service(pod)
    item["spec"]["selector"] = {"statefulset.kubernetes.io/pod-name": pod}
    return item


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
            *served(deployment, "failing-hook", container=MISSING_SLEEP),
            *served(deployment, "unprobed", container={"readinessProbe": None}),
            *served(stateful_set, "members", 2),
            *map(own_service, ["members-0", "members-1"]),
            *served(deployment, "direct"),
            ingress_to_pods("direct"),
            deployment("behind-ingress"),
            node_port,
        )
        delays = {"trafficDelay": f"{DELAY}s", "deregisterDelay": f"{DEREGISTER}s"}
        scenario.replace(rollout=delays | {"overrides": [{"workload": "only", "allowGap": True}]})
        return scenario


def test_only_a_service_that_leads_to_one_stopping_pod_fails_a_request(moved):
    moved.assert_replaced()
    assert set(moved.seen.failed) == {"only", "members-0", "members-1"}
    assert "Accepted for default/only" in moved.run.output


@pytest.mark.parametrize("workload", ["lone", "three", "pair", "failing-hook", "members"])
def test_a_pod_is_out_of_its_service_for_the_delay_before_it_is_evicted(moved, workload):
    moved.assert_moved(workload)
    assert time_out_of_service(moved, workload) >= DELAY, moved.timeline.story(workload)
    assert moved.seen.shortfall.get(workload, 0) == (1 if workload in ("pair", "members") else 0)


def test_a_withdrawn_pod_counts_against_max_surge(moved):
    assert moved.timeline.most_pods["three"] == 4, moved.timeline.story("three")


def test_a_last_endpoint_is_not_withdrawn(moved):
    assert [pod.withdrawn for pod in moved.timeline.old("only")] == [NEVER]


def test_a_pod_is_withdrawn_though_its_sleep_action_covers_the_delay(moved):
    (pod,) = moved.timeline.old("hooked")
    assert pod.withdrawn < pod.told_to_stop


def test_the_plan_names_the_service_of_a_single_member(moved):
    assert "one member alone" in plan_line(moved.run.output, "default/members")


def test_a_pod_with_no_probe_gets_time_to_listen_and_the_plan_says_so(moved):
    (old,), (new,) = moved.timeline.old("unprobed"), moved.timeline.new("unprobed")
    assert old.withdrawn - new.ready + WATCH_LAG >= TIME_TO_LISTEN
    assert "no readiness probe, so each new pod gets 30s" in plan_line(moved.run.output, "default/unprobed")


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


@pytest.mark.parametrize(
    ("way", "then"), [("condition", "undone"), ("label", "undone"), ("label", "resumed")]
)
def test_a_kill_leaves_no_pod_out_of_its_service_for_good(lab, way, then):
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
        else:
            assert withdrawn()
        if then == "undone":
            stack.edit(triggers=None)
        stack.unlock()
        stack.up()

    seen.assert_no_failed_request()
    (pool,) = scenario.sks.pools
    assert (pool is scenario.old_pool) == (then == "undone")
    cluster.wait_until_whole()
    assert not withdrawn()
