"""Refresh shows what someone else changed, and only that. The next `up` fixes it."""

import pytest
import yaml

from lab import workloads
from lab.exoscale.model import SksCluster, instance_type
from lab.harness import QUICK_ROLLOUT, Lab
from lab.pulumi import changes
from lab.scene import Scene

pytestmark = pytest.mark.slow


def test_outside_changes_show_in_a_refresh_and_are_mended(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    pool, stack, cloud = scene.deploy(), scene.stack, lab.cloud
    nodes = pool.nodes

    with scene.serving():
        cloud.wait(cloud.update_pool(pool, {"name": "by-hand"}))
        with lab.no_writes():
            assert changes(stack.refresh()) == {"update": 1}
        assert stack.outputs()["name"] == "by-hand"
        stack.up()
        assert (scene.settled().name, pool.nodes) == ("workers", nodes)

        cloud.wait(cloud.update_pool(pool, {"instance-type": {"id": instance_type("standard.large").id}}))
        cloud.wait(cloud.scale_pool(pool, 3))
        scene.cluster.wait_for_nodes(pool.nodes)
        stack.refresh()
        outputs = stack.outputs()
        assert (outputs["size"], outputs["exoscale"]["instanceType"]) == (3, "standard.large")
        stack.up()

    assert scene.settled("medium").size == 2
    with lab.no_writes():
        assert not changes(stack.up("--refresh"))


def test_a_deleted_pool_is_made_again_with_or_without_a_refresh(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    scene.stack.up()

    lab.cloud.wait(lab.cloud.delete_pool(scene.settled()))
    assert changes(scene.stack.refresh()) == {"delete": 1}
    assert changes(scene.stack.up()) == {"create": 1}

    lab.cloud.wait(lab.cloud.delete_pool(scene.settled()))
    scene.ask_for("large")
    scene.stack.up()
    scene.settled("large")


def test_what_the_cloud_stamps_on_is_no_drift_and_survives_updates(lab: Lab, sks: SksCluster) -> None:
    own_group = lab.cloud.add_security_group("web").id
    sks.version = "1.33.1"
    lab.cloud.stamped_labels = {"cloud.example/billing": "team-7"}
    scene = Scene(lab, sks, version="1.33.1", exoscale={"securityGroupIds": [own_group]})
    pool, stack = scene.deploy(), scene.stack
    assert stack.outputs()["kubeletVersion"] == "1.33.4"
    lab.cloud.stamped_labels = {}  # so that an update which drops the stamp shows
    stamped = {"labels": pool.settings["labels"] | {"cloud.example/audit": "yes"}}
    lab.cloud.wait(lab.cloud.update_pool(pool, stamped))
    nodes = pool.nodes

    with lab.no_writes():
        assert not changes(stack.up("--refresh"))
    with scene.serving():
        stack.edit(name="renamed", size=3)
        stack.up()

    assert scene.settled() is pool
    assert set(nodes) < set(pool.nodes)
    assert {"cloud.example/billing", "cloud.example/audit"} <= pool.settings["labels"].keys()
    assert {group["id"] for group in pool.settings["security-groups"]} == {
        own_group,
        sks.default_security_group,
    }
    with lab.no_writes():
        assert not changes(stack.up("--refresh"))


def test_import_takes_a_pool_with_no_rollout_and_later_replaces_it_safely(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    stack = scene.stack
    fields = {"disk-size": 80, "labels": {"role": "web"}, "description": "made by hand"}
    pool = lab.cloud.add_pool(sks, "legacy", 2, fields=fields)
    scene.cluster.deploy(*workloads.small())
    stack.project.program = {}
    generated = lab.directory / "generated.yaml"

    with lab.no_writes():
        stack.import_pool("workers", f"{sks.id}/{pool.id}@{sks.zone}", "--out", str(generated))
        stack.project.program = {"resources": yaml.safe_load(generated.read_text())["resources"]}
        assert not changes(stack.up("--refresh"))

    scene.ask_for("large", rollout=QUICK_ROLLOUT)
    with scene.serving():
        stack.up()

    new = scene.settled("large")
    assert (new.name, new.settings["disk-size"], new.settings["labels"]["role"]) == ("legacy", 80, "web")
