"""Rollouts of real nodes under real traffic. `make test-real` runs them in a network namespace."""

import time

import pytest

from lab.harness import assert_settled
from lab.kube import is_ready, is_withdrawn
from lab.loop import wait_until
from lab.real.scene import BOOT_TIMEOUT, ROLLOUT_TIMEOUT, real_scene, usual_workloads


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Each test leaves it with one pool, for the next."""
    with real_scene(tmp_path_factory.mktemp("real")) as scene:
        scene.deploy(*usual_workloads())
        yield scene


def pods(scene):
    return list(scene.cluster.pod_informer.objects.values())


def withdrawn(scene):
    return [pod for pod in pods(scene) if is_withdrawn(pod) and "deletionTimestamp" not in pod["metadata"]]


def roll_out(scene, **rollout):
    scene.ask_for_new_nodes(**rollout)
    with scene.traffic() as seen:
        scene.roll_out()
    print(f"{rollout}: {dict(seen.failed)} failed of {seen.requests.total()} in {seen.seconds:.0f} s")
    return seen


def test_five_rollouts_in_a_row_lose_no_request(scene):
    for _ in range(5):
        roll_out(scene).assert_no_failed_request()


def test_requests_fail_with_no_traffic_delay(scene):
    assert any(roll_out(scene, trafficDelay="0s", soak="5s").failures for _ in range(5))


def test_no_request_fails_while_the_controller_manager_is_away(scene):
    def ready_replacements():
        return [pod for pod in pods(scene) if is_ready(pod) and pod["metadata"]["uid"] not in old]

    old = {pod["metadata"]["uid"] for pod in pods(scene)}
    scene.ask_for_new_nodes(trafficDelay="3s", settle="2s", soak="5s")
    with scene.traffic() as seen:
        run = scene.stack.start_up()
        wait_until(ready_replacements, "a replacement", BOOT_TIMEOUT)
        time.sleep(1)  # so that it is listed, and the old pod is withdrawn in the pause
        scene.cluster.plane.pause_controllers()
        try:
            wait_until(lambda: withdrawn(scene), "a withdrawal", 15)
            time.sleep(15)
        finally:
            scene.cluster.plane.resume_controllers()
        run.wait(ROLLOUT_TIMEOUT, ok=True)
    print(f"{dict(seen.failed)} failed of {seen.requests.total()}")
    seen.assert_no_failed_request()
    assert_settled(scene.sks)


def test_a_run_that_is_killed_while_a_pod_is_withdrawn_is_resumed(scene):
    scene.ask_for_new_nodes(trafficDelay="3s", soak="5s")
    with scene.traffic() as seen:
        run = scene.stack.start_up()
        wait_until(lambda: withdrawn(scene), "a withdrawal", BOOT_TIMEOUT)
        run.stop()
        wait_until(lambda: not withdrawn(scene), "the kubelet to put the pod back", 20)
        scene.stack.unlock()
        scene.stack.start_up().wait(ROLLOUT_TIMEOUT, ok=True)
    seen.assert_no_failed_request()
    assert_settled(scene.sks)


def test_a_rollback_loses_no_request(scene):
    scene.ask_for_new_nodes(trafficDelay="3s", soak="5m", readyTimeout="2m")
    with scene.traffic() as seen:
        scene.roll_back()
    seen.assert_no_failed_request()
