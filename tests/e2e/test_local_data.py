"""Data that exists only on an old node keeps that node, until the user gives it up."""

import pytest

from lab import scene as steps
from lab.exoscale.model import SksCluster
from lab.harness import Lab
from lab.loop import Json, wait_until
from lab.scene import Scene, error_of
from lab.storage import host_disk, mounting
from lab.workloads import stateful_set

pytestmark = pytest.mark.slow


def bind(scene: Scene, volume: Json, claim: Json) -> None:
    scene.cluster.deploy(volume, claim)
    name = volume["metadata"]["name"]
    wait_until(lambda: scene.cluster.kube.get("PersistentVolume", name)["status"]["phase"] == "Bound", name)


def override(**settings: object) -> Json:
    return {"overrides": [{"namespace": "default", "workload": "db", **settings}]}


def test_a_volume_with_no_pod_blocks_until_it_is_given_up(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    bind(scene, *host_disk("data-db-0", old.nodes[0]))
    template = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": template}]}
    scene.cluster.deploy(stateful_set("db", 0, claims))
    scene.ask_for("large")

    with lab.no_writes():
        error_of(scene.stack.preview(ok=False), "data-db-0", old.nodes[0], "allowDataLoss", "local-volume")
        error_of(scene.stack.up(ok=False), "local-volume")
    error_of(scene.stack.destroy(ok=False), "data-db-0", "SAFENODEPOOL_FORCE_DELETE")
    assert scene.settled() is old

    scene.stack.edit(rollout=override(allowDataLoss=True))
    scene.stack.up()
    scene.settled("large")


@pytest.mark.parametrize("pinned", [True, False], ids=["local", "hostPath"])
def test_only_leave_and_allow_data_loss_give_data_up(lab: Lab, sks: SksCluster, pinned: bool) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    bind(scene, *host_disk("data", old.nodes[0] if pinned else ""))
    scene.cluster.deploy(stateful_set("db", pod_spec=mounting("data")))
    scene.ask_for("large")

    for settings in ({"allowGap": True}, {"move": "evict"}, {"move": "forceDelete"}):
        scene.stack.edit(rollout=override(**settings))
        error_of(scene.stack.preview(ok=False), "default/db", "local-volume")
    scene.stack.edit(rollout=override(move="leave"))
    scene.stack.preview()
    scene.stack.edit(rollout=override(allowDataLoss=True))
    scene.stack.up()

    assert old not in sks.pools


def test_a_volume_that_appears_in_the_soak_keeps_both_pools(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")
    scene.at(steps.SOAK, lambda _: bind(scene, *host_disk("late", old.nodes[0])))

    error_of(scene.stack.up(ok=False), "default/late", "allowDataLoss", "are kept")

    assert len(sks.pools) == 2


def test_files_in_an_empty_dir_that_look_like_state_are_warned_of(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.deploy(stateful_set("db", 2, pod_spec={"volumes": [{"name": "data", "emptyDir": {}}]}))
    scene.ask_for("large")

    assert "local-files" in scene.stack.preview().output
