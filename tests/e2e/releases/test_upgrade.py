"""A new release or new credentials touch nothing, and what format 1 stored still opens.

The files in tests/fixtures/stack-format-1 are frozen: a change that fails here would roll users' nodes.
"""

import json

import pytest
import yaml

from lab import workloads
from lab.exoscale.model import Pool, SksCluster, new_id
from lab.exoscale.security_groups import SecurityGroup
from lab.harness import Lab
from lab.loop import Json
from lab.paths import ROOT
from lab.pulumi import changes
from lab.scene import Scene, error_of

SAMPLES = ROOT / "tests" / "fixtures" / "stack-format-1"


def sample(name: str, **values: str) -> Json:
    text = (SAMPLES / name).read_text()
    for key, value in values.items():
        text = text.replace(f"<{key}>", value)
    loaded: Json = yaml.safe_load(text)
    return loaded


def restore(scene: Scene) -> Pool:
    """Sets the cloud and the stack up as the first release left them."""
    lab, sks, stack = scene.lab, scene.sks, scene.stack
    stack.project.program = sample("Pulumi.yaml")
    sks.id = stack.project.program["resources"]["workers"]["properties"]["exoscale"]["clusterId"]
    fields = sample("nodepool.json")
    group = SecurityGroup("workers", id=fields["security-groups"][0]["id"])
    group.admit_nodes_of(group)
    sks.account.security_groups[group.id] = group
    pool = lab.cloud.add_pool(sks, "workers", 2, fields=fields)
    ids = {"account": sks.account.id, "pool": pool.id, "instancePool": pool.instance_pool_id}
    export = sample("checkpoint.json", **ids, node1=pool.nodes[0], node2=pool.nodes[1])
    (lab.directory / "export.json").write_text(json.dumps(export))
    stack.start("stack", "import", "--file", str(lab.directory / "export.json")).wait(ok=True)
    return pool


def test_a_stack_of_format_1_opens_with_no_change(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    pool = restore(scene)
    nodes = pool.nodes

    with lab.no_writes():
        assert not changes(scene.stack.up())
        assert not changes(scene.stack.up("--refresh"))
    # Only an update compares the hashes in the labels.
    scene.stack.edit(size=3)
    scene.stack.up()

    assert scene.settled() is pool
    assert set(nodes) < set(pool.nodes)
    assert pool.settings["labels"] == sample("nodepool.json")["labels"]


@pytest.mark.slow
def test_marks_of_format_1_are_undone(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    pool, kube = restore(scene), scene.cluster.kube
    scene.cluster.deploy(workloads.deployment("single"), workloads.service("single"))
    (pod,), (replica_set,) = kube.list("Pod"), kube.list("ReplicaSet")
    marks = sample(
        "marks.json",
        deployment=kube.get("Deployment", "single")["metadata"]["uid"],
        replicaSet=replica_set["metadata"]["uid"],
        hash=pod["metadata"]["labels"]["pod-template-hash"],
    )
    lab.cloud.wait(lab.cloud.update_pool(pool, {"labels": pool.settings["labels"] | marks["poolLabels"]}))
    for name in pool.nodes:
        kube.patch("Node", name, marks["node"])
    kube.patch("Pod", pod["metadata"]["name"], marks["pod"])

    with scene.serving():
        scene.stack.up()

    assert scene.settled() is pool
    assert pod["metadata"]["name"] in scene.cluster.placement()
    for node in scene.cluster.live_nodes():
        assert node["metadata"]["labels"]["topology.kubernetes.io/zone"] == sks.zone
        assert not marks["node"]["metadata"]["annotations"].keys() & node["metadata"]["annotations"].keys()
        assert not marks["node"]["metadata"]["labels"].keys() & node["metadata"]["labels"].keys() - {
            "topology.kubernetes.io/zone"
        }


@pytest.mark.slow
def test_labels_of_a_later_format_are_refused(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    pool = restore(scene)
    pool.settings["labels"]["safenodepool/format"] = "2"
    scene.ask_for("large")

    with lab.no_writes():
        error_of(scene.stack.up(ok=False), "Upgrade the provider")
        error_of(scene.stack.destroy(ok=False), "Upgrade the provider")


@pytest.mark.slow
def test_a_new_provider_version_and_new_credentials_touch_nothing(lab: Lab, sks: SksCluster) -> None:
    scene = Scene(lab, sks)
    stack, account = scene.stack, sks.account
    stack.project.install_plugin("0.0.1")
    stack.edit(options={"version": "0.0.1"})
    pool = scene.deploy()
    assert "default_0_0_1" in stack.resource()["provider"]
    before = (pool.nodes, scene.cluster.placement())

    def rotate() -> None:
        account.key, account.secret = "EXO" + new_id().replace("-", ""), new_id()

    with scene.serving(), lab.no_writes():
        stack.edit(options={"version": None})
        assert not changes(stack.up())
        assert "default_0_0_1" not in stack.resource()["provider"]

        rotate()
        stack.env = lab.cloud.environment()
        assert not changes(stack.up("--refresh"))

        for _ in range(2):  # into the provider's config, and then rotated there
            rotate()
            config = {"safenodepool:exoscaleKey": account.key, "safenodepool:exoscaleSecret": account.secret}
            stack.project.program |= {"config": {key: {"value": value} for key, value in config.items()}}
            assert not changes(stack.up())
        assert not changes(stack.refresh())

        for user in ("alice", "bob"):
            stack.edit(kubeconfig=scene.cluster.kubeconfig(user))
            assert changes(stack.up()) == {"update": 1}

    assert scene.settled() is pool
    assert (pool.nodes, scene.cluster.placement()) == before
