"""Data that exists only on an old node keeps that node, until the user gives it up."""

import pytest

from lab import scene as steps
from lab.exoscale.model import SksCluster
from lab.findings import finding, offered
from lab.harness import Lab
from lab.loop import Json, wait_until
from lab.pulumi import STOP_PODS
from lab.scene import Scene, error_of
from lab.storage import host_disk, mounting
from lab.workloads import daemon_set, deployment, stateful_set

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
def test_only_allow_data_loss_gives_data_up(lab: Lab, sks: SksCluster, pinned: bool) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    bind(scene, *host_disk("data", old.nodes[0] if pinned else ""))
    scene.cluster.deploy(stateful_set("db", pod_spec=mounting("data")))
    scene.ask_for("large")

    for settings in (
        {"allowGap": True},
        {"move": "evict"},
        {"move": "forceDelete"},
        {"move": "leave", "allowGap": True},
    ):
        scene.stack.edit(rollout=override(**settings))
        error_of(scene.stack.preview(ok=False), "default/db", "local-volume")
    scene.stack.edit(rollout={"overrides": None})
    scene.stack.edit(rollout=offered(scene.stack.preview(ok=False).output))
    scene.stack.up()

    assert old not in sks.pools


def test_a_volume_that_appears_in_the_soak_keeps_both_pools(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    old = scene.deploy()
    scene.ask_for("large")
    scene.at(steps.SOAK, lambda _: bind(scene, *host_disk("late", old.nodes[0])))

    error_of(scene.stack.up(ok=False), "default/late", "allowDataLoss", "are kept")

    assert len(sks.pools) == 2


def keeping_files(build, name, path, host_path=""):
    source = {"hostPath": {"path": host_path}} if host_path else {"emptyDir": {}}
    mount = {"volumeMounts": [{"name": "files", "mountPath": path}]}
    return build(name, pod_spec={"volumes": [{"name": "files"} | source]}, container=mount)


def test_stores_that_keep_files_on_their_node_block_a_replacement_and_a_delete(lab, sks):
    scene = Scene(lab, sks)
    old = scene.deploy(
        keeping_files(deployment, "postgres", "/var/lib/postgresql/data", "/mnt/pg"),
        keeping_files(deployment, "redis", "/data"),
        keeping_files(daemon_set, "minio", "/export", "/data/minio"),
        keeping_files(deployment, "web", "/tmp"),
    )
    scene.stack.env |= STOP_PODS

    scene.ask_for("large")

    for run in scene.stack.destroy(ok=False), scene.stack.up(ok=False):
        for store in "postgres", "redis", "minio":
            assert finding(run.output, "default/" + store, "local-files")
        assert "default/web" not in error_of(run)
    assert scene.settled() is old

    scene.stack.edit(rollout=offered(run.output))
    scene.stack.up()
    assert old not in sks.pools


def test_a_store_that_lands_on_an_old_node_in_the_soak_keeps_both_pools(lab, sks):
    scene = Scene(lab, sks)
    scene.deploy()
    scene.ask_for("large")
    store = keeping_files(daemon_set, "minio", "/export", "/data/minio")
    scene.at(steps.SOAK, lambda _: scene.cluster.deploy(store))

    error_of(scene.stack.up(ok=False), "default/minio", "allowDataLoss", "are kept")

    assert len(sks.pools) == 2


def test_a_pool_shrinks_by_the_nodes_that_hold_no_data(lab, sks):
    scene = Scene(lab, sks, size=3)
    pool = scene.deploy(keeping_files(deployment, "postgres", "/var/lib/postgresql/data", "/mnt/pg"))
    (kept,) = scene.cluster.placement("postgres").values()
    elsewhere = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [kept]}
    preference = {"weight": 100, "preference": {"matchExpressions": [elsewhere]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}
    scene.cluster.deploy(deployment("web", 6, pod_spec={"affinity": affinity}))

    scene.stack.edit(size=1)
    scene.stack.up()

    assert pool.nodes == [kept]
