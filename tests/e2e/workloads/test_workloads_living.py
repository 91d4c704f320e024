"""The cluster goes on living during a rollout. One rollout meets all of it."""

import pytest

from lab.faults import Match
from lab.harness import ControlPlanes, Lab
from lab.kube import is_ready
from lab.loop import Json, wait_until
from lab.machine import PodFault
from lab.scenario import Scenario, lab_for_module
from lab.timeline import NEVER
from lab.workloads import bare_pod, budget, deployment, service, stateful_set

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("workloads_living")]

# Their replacements stay unready until the test has changed them, so each change meets a detached pod.
HELD = ("edited", "grown", "shrunk", "stopped", "deleted")
OVERRIDES = [{"workload": "web", "allowGap": True}]
NEW_IMAGE = "example.test/edited:2"


class Living(Scenario):
    final: dict[str, list[Json]]

    def set_up(self) -> None:
        cluster = self.cluster
        cluster.deploy(
            # The pods that an edit or a scaling deletes are not ours to withdraw, so these have a hook.
            *(deployment(name, 2, stop_after=2) for name in HELD),
            *(service(name) for name in ("edited", "grown", "shrunk")),
            budget("edited", max_unavailable=1),
            stateful_set("web"),
        )
        cluster.nodes.new_machines.pod_faults = [PodFault(name, stuck="ContainerCreating") for name in HELD]
        cluster.kube.patch("Node", self.old_nodes[0], {"spec": {"unschedulable": True}})
        self.overtaken = cluster.faults.on(Match("POST", "/web-0/eviction"), self.recreate_web, applied=False)

    def recreate_web(self) -> None:
        self.cluster.kube.delete("Pod", "web-0")
        wait_until(lambda: self.timeline.new("web"), "the next web-0")

    def live(self) -> None:
        kube = self.cluster.kube
        for name in HELD:
            self.wait_until_detached(name)
        template = {"spec": {"containers": [{"name": "main", "image": NEW_IMAGE}]}}
        kube.patch("Deployment", "edited", {"spec": {"template": template}})
        for name, replicas in (("grown", 3), ("shrunk", 1), ("stopped", 0)):
            kube.patch("Deployment", name, {"spec": {"replicas": replicas}})
        kube.delete("Deployment", "deleted")
        self.cluster.deploy(deployment("newcomer"))
        self.wait_for(
            "a reattached pod", lambda: any(p.reattached < NEVER for p in self.timeline.old("edited"))
        )

        # Only a pod that names its node gets past the cordon.
        debugger = bare_pod("debugger", pod_spec={"nodeName": self.old_nodes[1], "restartPolicy": "Never"})
        self.cluster.deploy(debugger)
        self.users_node = self.sks.pools[-1].nodes[0]
        kube.patch("Node", self.users_node, {"spec": {"unschedulable": True}})
        self.cluster.nodes.fix()
        for name in (*HELD, "web"):
            self.wait_until_moved(name)
        self.cluster.pods.complete("debugger")


@pytest.fixture(scope="module")
def lived(planes: ControlPlanes, tmp_path_factory: pytest.TempPathFactory) -> Living:
    with lab_for_module(planes, tmp_path_factory) as lab:
        scenario = Living(lab)
        scenario.set_up()
        with scenario.replacing(rollout={"readyTimeout": "3m", "timeout": "3m", "overrides": OVERRIDES}):
            scenario.live()
        scenario.cluster.wait_until_whole()
        scenario.final = {name: scenario.cluster.kube.list("Pod", f"app={name}") for name in HELD}
        return scenario


def test_the_rollout_ends_and_no_request_fails(lived: Living) -> None:
    assert lived.run.code == 0, lived.run.output
    assert lived.old_pool not in lived.pools
    lived.seen.assert_no_failed_request()


def test_a_deployment_edited_mid_move_gets_its_pod_back_and_finishes_its_update(lived: Living) -> None:
    assert any(pod.detached < pod.reattached < pod.told_to_stop for pod in lived.timeline.old("edited"))
    assert [pod["spec"]["containers"][0]["image"] for pod in lived.final["edited"]] == [NEW_IMAGE] * 2
    assert "edited" not in lived.seen.shortfall


@pytest.mark.parametrize(("workload", "replicas"), [("grown", 3), ("shrunk", 1), ("stopped", 0)])
def test_a_deployment_scaled_mid_move_ends_at_its_new_size(
    lived: Living, workload: str, replicas: int
) -> None:
    assert len(lived.final[workload]) == replicas
    assert lived.seen.fewest_ready[workload] == min(2, replicas), lived.timeline.story(workload)


def test_a_deployment_deleted_mid_move_leaves_no_detached_pod(lived: Living) -> None:
    assert all(pod.gone < lived.timeline.stopped(pod.node) for pod in lived.timeline.old("deleted"))
    assert not lived.final["deleted"]


def test_a_workload_deployed_mid_move_starts_on_a_new_node_and_stays(lived: Living) -> None:
    (pod,) = lived.timeline.pods("newcomer")
    assert pod.node in lived.new_nodes
    assert pod.told_to_stop == NEVER


def test_a_pod_that_arrives_on_an_old_node_is_waited_for(lived: Living) -> None:
    (pod,) = lived.timeline.pods("debugger")
    assert pod.pod["status"]["phase"] == "Succeeded"


def test_a_users_cordon_outlasts_the_rollout(lived: Living) -> None:
    assert lived.leftovers == [f"node {lived.users_node} is cordoned"]


def test_an_eviction_spares_the_next_pod_of_the_same_name(lived: Living) -> None:
    (successor,) = lived.timeline.new("web")
    assert lived.overtaken.hits == 1
    assert successor.told_to_stop == NEVER


def test_a_pod_that_turns_ready_as_it_is_evicted_is_surged_instead(lab: Lab) -> None:
    scenario = Scenario(lab)
    cluster = scenario.cluster
    cluster.deploy(deployment("late"))
    (pod,) = cluster.placement("late")
    cluster.pods.set_ready(pod, False)

    def turn_ready() -> None:
        cluster.pods.set_ready(pod, True)
        wait_until(lambda: is_ready(cluster.kube.get("Pod", pod)), "the pod to be ready")

    cluster.faults.on(Match("POST", f"/{pod}/eviction"), turn_ready, applied=False)

    scenario.replace()

    scenario.assert_replaced()
    (old,), (new,) = scenario.timeline.old("late"), scenario.timeline.new("late")
    assert new.ready < old.told_to_stop
