"""What the old pool has and the program does not name is carried over, or named before it is lost."""

import pytest

from lab.exoscale.model import Pool, new_id
from lab.findings import blockers, finding, plan_line
from lab.harness import assert_settled
from lab.pulumi import changes

pytestmark = pytest.mark.slow

VPC, SUBNET = new_id(), new_id()
NEWER_INPUTS = {
    "vpc": {"id": VPC, "subnetIds": [SUBNET]},
    "ipForwarding": True,
    "kubeletMaxPods": 200,
    "cpuManager": {"policy": "static", "policyOptions": ["full-pcpus-only"]},
    "kubeReserved": {"cpu": "200m", "ephemeralStorage": "1Gi"},
    "systemReserved": {"memory": "512Mi"},
    "nvidiaDraDriver": True,
}
NEWER_FIELDS = {
    "vpc": {"id": VPC, "subnets": [{"id": SUBNET}]},
    "ip-forwarding": True,
    "kubelet-max-pods": 200,
    "cpu-manager": {"policy": "static", "policy-options": ["full-pcpus-only"]},
    "kube-reserved": {"cpu": "200m", "ephemeral-storage": "1Gi"},
    "system-reserved": {"memory": "512Mi"},
    "nvidia-dra-driver": True,
}


def test_the_newer_inputs_reach_the_cloud_and_are_no_drift(lab, sks):
    template = new_id()
    stack = lab.stack(sks, size=1, exoscale=NEWER_INPUTS | {"templateId": template})

    assert finding(stack.preview().output, "pool workers", "template-pinned")
    stack.up()

    assert assert_settled(sks).settings.items() >= (NEWER_FIELDS | {"template": {"id": template}}).items()
    with lab.no_writes():
        assert not changes(stack.up("--refresh"))
    stack.edit(exoscale={"kubeletMaxPods": None, "ipForwarding": False})
    stack.up()
    settings = assert_settled(sks).settings
    assert not settings.get("ip-forwarding") and settings.get("kubelet-max-pods", 110) == 110


@pytest.mark.parametrize("strategy", ["blueGreen", "rolling"])
def test_a_replacement_keeps_what_the_program_does_not_name(lab, sks, cluster, strategy):
    fields = NEWER_FIELDS | {"description": "the shop", "labels": {"team": "shop"}}
    native = lab.cloud.add_pool(sks, "workers", 1, fields=fields)
    old_nodes = native.nodes
    stack = lab.stack(sks, size=1, adopt=native.id, rollout={"strategy": strategy})
    stack.up()
    assert not changes(stack.up("--refresh")) and native.nodes == old_nodes

    stack.edit(triggers={"image": "2"})
    said = stack.preview().output
    stack.up()

    pool = assert_settled(sks)
    assert pool.nodes != old_nodes
    assert pool.settings.items() >= NEWER_FIELDS.items()
    assert [node["metadata"]["labels"]["team"] for node in cluster.live_nodes()] == ["shop"]
    assert pool.settings.get("description") == "the shop" or "description" in said
    if strategy == "blueGreen":
        assert "kubeletMaxPods" in plan_line(said, "pool workers")
    assert not changes(stack.up("--refresh"))


def test_an_adopted_pools_network_and_taint_stay_until_they_are_declared_empty(lab, sks):
    network = {"id": new_id()}
    taints = {"tier": {"value": "web", "effect": "PreferNoSchedule"}}
    native = lab.cloud.add_pool(sks, "workers", 1, fields={"private-networks": [network], "taints": taints})
    stack = lab.stack(sks, size=1, adopt=native.id)
    stack.up()
    assert not changes(stack.up()) and not changes(stack.up("--refresh"))

    stack.edit(triggers={"image": "2"})
    stack.up()

    pool = assert_settled(sks)
    assert pool is not native
    assert (pool.settings["private-networks"], pool.settings["taints"]) == ([network], taints)

    stack.edit(taints=[], exoscale={"privateNetworkIds": []})
    stack.up()

    settings = assert_settled(sks).settings
    assert not settings.get("private-networks") and not settings.get("taints")


def test_what_cannot_be_carried_blocks(lab, sks, monkeypatch):
    native = lab.cloud.add_pool(sks, "workers", 1)
    stack = lab.stack(sks, size=1, adopt=native.id)
    stack.up()
    stack.edit(triggers={"image": "2"})
    view = Pool.view
    monkeypatch.setattr(Pool, "view", lambda pool: view(pool) | {"confidential-compute": True})

    said = blockers(stack.up(ok=False).output)

    assert "confidential-compute" in finding(said, "pool workers", "settings-not-carried")
    assert all("confidential-compute" in problem for problem in lab.cloud.violations)
    lab.cloud.violations.clear()


def test_the_first_pool_is_made_where_the_cloud_leaves_out_an_empty_list(lab, sks):
    sks.has_empty_pool_list = False
    stack = lab.stack(sks, size=1)

    stack.up()
    assert_settled(sks)
    stack.destroy()

    assert not sks.pools


def test_a_taint_that_someone_gave_the_pool_is_not_lost_unasked(lab, sks):
    stack = lab.stack(sks, size=1)
    stack.up()
    taints = {"tier": {"value": "web", "effect": "PreferNoSchedule"}}
    lab.cloud.wait(lab.cloud.update_pool(sks.pools[0], {"taints": taints}))
    stack.edit(triggers={"image": "2"})

    assert "taint tier=web" in finding(
        blockers(stack.up(ok=False).output), "pool workers", "settings-not-declared"
    )

    stack.edit(taints=[])
    stack.up()
    assert not assert_settled(sks).settings.get("taints")
