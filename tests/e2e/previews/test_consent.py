"""With default settings a foreseen harm stops the run, and consent covers its own harm only."""

import pytest

from lab import scene as steps
from lab.findings import blockers, finding, offered, offered_block
from lab.harness import assert_settled
from lab.loop import wait_until
from lab.machine import PodFault
from lab.scenario import Scenario
from lab.scene import Scene, error_of
from lab.terraform import Module
from lab.workloads import bare_pod, deployment, owned_by, service, stateful_set

RECREATE = {"strategy": {"type": "Recreate"}}
NEEDS_SECRET = {
    "env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]
}
SECRET = {"kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "x"}}
ALLOW_GAP = {"overrides": [{"namespace": "default", "allowGap": True}]}


def refusal_of(scene):
    with scene.lab.no_writes():
        return blockers(scene.stack.up(ok=False).output)


def set_image(cluster, name):
    containers = [{"name": "main", "image": "example.test/broken:2"}]
    cluster.kube.patch("StatefulSet", name, {"spec": {"template": {"spec": {"containers": containers}}}})


def test_a_lone_stateful_set_is_refused_and_moves_with_the_block_pasted(lab, sks):
    scene = Scene(lab, sks)
    scene.deploy(stateful_set("db"), service("db"))
    scene.ask_for("large")

    refusal = refusal_of(scene)

    assert finding(refusal, "default/db", "gap")
    assert "# it may be down for a while" in offered_block(refusal)
    scene.stack.edit(rollout=offered(refusal))
    assert "Accepted for default/db" in scene.stack.up().output
    scene.settled("large")


@pytest.mark.slow
def test_terraforms_block_can_be_pasted_too(lab, sks, cluster):
    module = Module.of_example(lab)
    qa = ["-var-file=qa.tfvars", f"-var=cluster_id={sks.id}", "-var=soak=1s", "-var=kube_version=1.33"]
    module.apply(*qa)
    old = assert_settled(sks)
    cluster.deploy(stateful_set("db"), bare_pod("debug"))
    qa.append("-var=instance_type=standard.medium")

    block = offered_block(module.plan(*qa, ok=False).output)
    program = module.directory / "main.tf"
    program.write_text(program.read_text().replace("  rollout = {\n", "  rollout = {\n" + block))
    module.apply(*qa)

    assert assert_settled(sks) is not old


@pytest.mark.slow
@pytest.mark.parametrize(("stage", "accepts"), [("dev", True), ("prod", False)])
def test_of_the_examples_stacks_only_dev_accepts_a_gap(lab, sks, cluster, stage, accepts):
    stack = lab.example().stack(stage, clusterId=sks.id, size=1, version="v1.33")
    stack.up()
    cluster.deploy(stateful_set("db"))

    stack.configure(instanceType="standard.large")

    assert ("[gap]" in stack.preview(ok=accepts).output) != accepts


@pytest.mark.slow
def test_a_pod_that_may_have_a_gap_must_still_come_back(lab):
    it = Scenario(lab)
    it.cluster.deploy(stateful_set("db"))
    it.cluster.nodes.new_machines.pod_faults = [PodFault("db", extra_delay=3600)]

    it.replace(rollout=ALLOW_GAP | {"readyTimeout": "15s"})

    error_of(it.run, "Rolled back", "default/db")
    assert assert_settled(it.sks) is it.old_pool
    it.cluster.wait_until_whole()


@pytest.mark.slow
def test_the_only_pod_of_a_custom_owner_must_come_back_too(lab):
    it = Scenario(lab)
    it.cluster.deploy(owned_by(it.operator_resource("database"), bare_pod("instance")))

    it.replace(rollout={"requireZeroDowntime": False, "readyTimeout": "15s"})

    it.assert_old_pool_kept()


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["Secret db", "the key password of Secret db"])
def test_a_pod_that_could_not_start_again_is_refused_even_under_allow_gap(lab, sks, cluster, lost):
    scene = Scene(lab, sks)
    lone = deployment("lone", 1, RECREATE, container=NEEDS_SECRET)
    scene.deploy(SECRET, stateful_set("db", 2, container=NEEDS_SECRET), lone)
    if lost == "Secret db":
        cluster.kube.delete("Secret", "db")
    else:
        cluster.kube.patch("Secret", "db", {"data": {"password": None}})
    scene.ask_for("large", rollout=ALLOW_GAP)

    refusal = refusal_of(scene)

    for name in "db", "lone":
        assert f"without {lost}" in finding(refusal, "default/" + name, "config-missing")


@pytest.mark.slow
def test_a_secret_that_goes_after_the_preview_stops_the_run_before_the_first_eviction(lab, sks, cluster):
    scene = Scene(lab, sks)
    old = scene.deploy(SECRET, stateful_set("db", 2, container=NEEDS_SECRET), service("db"))
    scene.ask_for("large")
    scene.at(steps.CREATE, lambda _: cluster.kube.delete("Secret", "db"))

    with scene.serving():
        error_of(scene.stack.up(ok=False), "without Secret db")

    assert set(cluster.placement().values()) <= set(old.nodes)


@pytest.mark.slow
def test_a_stateful_set_whose_update_is_stuck_keeps_its_good_members(lab, sks, cluster):
    scene = Scene(lab, sks)
    scene.deploy(stateful_set("db", 3))
    for machine in cluster.nodes.machines.values():
        machine.behaviour.pod_faults = [PodFault("db", stuck="ImagePullBackOff")]
    set_image(cluster, "db")
    wait_until(lambda: "ImagePullBackOff" in str(cluster.kube.find("Pod", "db-2")), "the update to stick")
    scene.ask_for("large")

    assert "another revision" in finding(refusal_of(scene), "default/db", "stuck-update")


@pytest.mark.slow
def test_a_pod_that_would_come_back_as_a_revision_that_never_ran_is_refused(lab, sks, cluster):
    scene = Scene(lab, sks)
    scene.deploy(stateful_set("db", 1, {"updateStrategy": {"type": "OnDelete"}}))
    set_image(cluster, "db")
    wait_until(lambda: cluster.kube.get("StatefulSet", "db")["status"]["observedGeneration"] == 2, "the edit")
    scene.ask_for("large", rollout=ALLOW_GAP)

    assert "another revision" in finding(refusal_of(scene), "default/db", "stuck-update")
