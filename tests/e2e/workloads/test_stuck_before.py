"""What was stuck before the run is either not waited for, or refused by the preview."""

import pytest

from lab.findings import blockers, finding
from lab.kube import path_of
from lab.loop import wait_until
from lab.machine import PodFault
from lab.scenario import Scenario
from lab.storage import DRIVER
from lab.workloads import bare_pod, budget, daemon_set, job, owned_by

pytestmark = pytest.mark.slow


def break_everywhere(scenario, workload, reason):
    nodes = scenario.cluster.nodes
    for behaviour in nodes.new_machines, *(machine.behaviour for machine in nodes.machines.values()):
        behaviour.pod_faults = [PodFault(workload, stuck=reason)]


def deploy_stuck(scenario, item, reason):
    break_everywhere(scenario, item["metadata"]["name"], reason)
    scenario.cluster.deploy(item, wait=False)
    wait_until(lambda: reason in str(scenario.cluster.kube.list("Pod")), reason)


def refusal_of(scenario):
    scenario.stack.edit(triggers={"image": "2"})
    return blockers(scenario.stack.preview(ok=False).output)


def test_a_jobs_pod_that_cannot_pull_its_image_is_moved(lab):
    scenario = Scenario(lab)
    deploy_stuck(scenario, job("report", 3600), "ImagePullBackOff")

    scenario.replace(rollout={"timeout": "40s"})

    scenario.assert_replaced()


def test_a_daemon_set_that_is_ready_only_on_another_pool_is_not_waited_for(lab):
    scenario = Scenario(lab)
    cluster = scenario.cluster
    deploy_stuck(scenario, daemon_set("device-plugin"), "CrashLoopBackOff")
    cluster.nodes.add("gpu").behaviour.pod_faults = []
    wait_until(
        lambda: cluster.kube.get("DaemonSet", "device-plugin")["status"]["numberReady"] == 1, "one pod"
    )
    break_everywhere(scenario, "device-plugin", "CrashLoopBackOff")

    scenario.replace(rollout={"readyTimeout": "20s"})

    scenario.assert_replaced()


def test_a_volume_that_has_been_failing_to_detach_is_refused(lab):
    scenario = Scenario(lab)
    kube, node = scenario.cluster.kube, scenario.old_nodes[0]
    spec = {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": "forgotten"}}
    metadata = {"name": "stuck", "finalizers": [f"{DRIVER}/attacher"]}
    kube.create({"kind": "VolumeAttachment", "metadata": metadata, "spec": spec})
    status = {"attached": True, "detachError": {"message": "device busy"}}
    kube.call("PATCH", path_of("VolumeAttachment", "stuck") + "/status", {"status": status})
    kube.delete("VolumeAttachment", "stuck")

    try:
        assert "[volume-attached]" in refusal_of(scenario)
    finally:
        kube.patch("VolumeAttachment", "stuck", {"metadata": {"finalizers": None}})


def test_a_lone_instance_that_its_operator_holds_is_refused_even_under_allow_gap(lab):
    scenario = Scenario(lab)
    database = scenario.operator_resource("postgres")
    scenario.cluster.deploy(
        owned_by(database, bare_pod("one")), owned_by(database, budget("one", min_available=1))
    )
    scenario.stack.edit(rollout={"overrides": [{"workload": "postgres", "allowGap": True}]})

    assert "no other that could" in finding(refusal_of(scenario), "default/postgres", "budget-never-allows")
