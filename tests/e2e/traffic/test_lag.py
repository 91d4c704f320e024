"""No pod stops on an old view or a timer, however the cloud and the control plane lag."""

import time

import pytest

from lab.faults import Match
from lab.kube import is_withdrawn
from lab.scenario import Scenario
from lab.timeline import NEVER
from lab.workloads import deployment, service

WITHDRAWAL = Match("PATCH", "/pods/", "Withdrawn")
WITHDRAWAL_BY_LABEL = Match("PATCH", "/pods/", "safenodepool/withdrawn")
ONE_AT_A_TIME = {"strategy": {"rollingUpdate": {"maxSurge": 1}}}


def serving(lab, replicas):
    it = Scenario(lab)
    it.cluster.deploy(deployment("web", replicas, ONE_AT_A_TIME), service("web"))
    return it


def ready_replacement(it):
    it.wait_for("a replacement is ready", lambda: any(pod.ready < NEVER for pod in it.timeline.new("web")))
    return it.timeline.new("web")[0]


@pytest.mark.slow
@pytest.mark.parametrize("cloud", ["hangs", "answers 503"])
def test_the_only_pod_stays_if_its_replacement_fails_while_the_cloud_is_away(lab, cloud):
    it = serving(lab, 1)
    every_read = Match("GET", times=None)

    with it.replacing(rollout={"settle": "9s"}):
        replacement = ready_replacement(it)
        if cloud == "hangs":
            lab.cloud.faults.delay(every_read, 15)
        else:
            lab.cloud.faults.fail(every_read, 503)
        time.sleep(7)
        it.cluster.pods.set_ready(replacement.name, False)
        time.sleep(8)
        lab.cloud.faults.clear()
        time.sleep(12)
        (old,) = it.timeline.old("web")
        assert (old.withdrawn, old.told_to_stop) == (NEVER, NEVER), it.timeline.story("web")
        it.cluster.pods.set_ready(replacement.name, True)

    it.assert_replaced()
    assert not it.seen.shortfall


def test_no_request_fails_while_the_controller_manager_is_away(lab):
    it = serving(lab, 2)
    plane = it.cluster.plane
    paused = it.cluster.faults.on(WITHDRAWAL, plane.pause_controllers, applied=False)

    with it.replacing():
        paused.wait()
        time.sleep(15)
        status = lab.command("status", "--kubeconfig", str(plane.kubeconfig_path)).wait().output
        plane.resume_controllers()

    it.seen.assert_no_failed_request()
    it.assert_replaced()
    assert "Pods: 1 waiting" in status
    assert "EndpointSlices" in status


@pytest.mark.slow
def test_no_request_fails_through_a_restart_of_the_api_server(lab):
    it = serving(lab, 4)
    first_eviction = it.cluster.faults.on(Match("POST", "/eviction$"), lambda: None)

    with it.replacing(rollout={"timeout": "5m", "readyTimeout": "3m"}):
        first_eviction.wait()
        it.wait_for("the next pod is ready", lambda: sum(p.ready < NEVER for p in it.timeline.new("web")) > 1)
        it.cluster.plane.restart_api_server(down_for=8)

    it.seen.assert_no_failed_request()
    it.assert_replaced()


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["withdrawn by label", "just replaced", "withdrawn, with a conflict"])
def test_ctrl_c_gives_the_only_pod_back_with_no_failed_request(lab, moment):
    it = serving(lab, 1)
    by_label = moment == "withdrawn by label"
    withdrawn = it.cluster.faults.on(WITHDRAWAL_BY_LABEL if by_label else WITHDRAWAL, lambda: None)

    with it.replacing(rollout={"trafficDelay": "12s" if by_label else "4s"}):
        if moment == "just replaced":
            ready_replacement(it)
        else:
            withdrawn.wait()
        if moment.endswith("conflict"):
            it.cluster.faults.fail(Match("PATCH", "/pods/.*/status"), 409)
        it.run.interrupt()

    it.seen.assert_no_failed_request()
    it.assert_old_pool_kept()
    it.cluster.wait_until_whole()
    assert not [text for text in it.leftovers if text.startswith("pod ")]
    assert not any(map(is_withdrawn, it.cluster.kube.list("Pod")))
