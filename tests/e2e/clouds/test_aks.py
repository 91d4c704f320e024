"""What is particular to AKS."""

import pytest

from lab import workloads
from lab.backends.aks.pools import CLUSTER_ID, SPOT_KEY, SUBNET
from lab.faults import Match
from lab.findings import finding
from lab.loop import on_loop
from lab.pulumi import changes

slow = pytest.mark.slow


def test_what_aks_would_refuse_is_named_by_its_field(aks):
    aks.stack.edit(
        name="my-workers",
        aks={"kubernetesClusterId": "dev", "tags": {"a/b": "c"}, "mode": "System", "priority": "Spot"},
    )

    said = aks.stack.preview(ok=False).output

    for part in ("lower-case letters and digits", "a cluster's resource id", "cannot hold", "neither Spot"):
        assert part in said


def test_a_full_subnet_and_a_missing_zone_block(aks):
    aks.cloud.subnet_size = 200
    aks.edit_block(vnetSubnetId=SUBNET, maxPods=110)
    assert "needs 222 more" in finding(aks.stack.preview(ok=False).output, "pool workers", "limit-addresses")

    aks.edit_block(maxPods=30, zones=["4"])
    assert "1, 2, 3" in finding(aks.stack.preview(ok=False).output, "pool workers", "instance-type-zone")


@slow
def test_the_only_system_pool_is_replaced_by_another_and_never_removed(aks):
    aks.stack.edit(adopt=aks.add_native_pool(2, {"mode": "System"}))
    old = aks.serve()
    aks.edit_block(instanceType=aks.types[1], mode="User")
    assert "[pool-required]" in aks.stack.preview(ok=False).output

    aks.edit_block(mode=None)
    aks.stack.edit(rollout={"strategy": "rolling"})
    aks.up_under_load()

    new = aks.settled()
    assert new is not old and new.document["mode"] == "System"
    aks.stack.env["SAFENODEPOOL_STOP_PODS"] = "1"
    placement = aks.cluster.placement()
    assert "[pool-required]" in aks.stack.destroy(ok=False).output
    assert aks.cluster.placement() == placement


@slow
def test_a_spot_pools_taint_and_other_spellings_start_nothing(aks):
    aks.cloud.contrary = True
    aks.edit_block(priority="Spot", vnetSubnetId=SUBNET, tags={"team": "shop"})
    aks.stack.up()
    (pool,) = aks.cloud.all
    nodes = pool.nodes

    aks.stack.edit(
        labels={SPOT_KEY: "spot"}, taints=[{"key": SPOT_KEY, "value": "spot", "effect": "NoSchedule"}]
    )
    aks.edit_block(
        kubernetesClusterId=CLUSTER_ID.lower(),
        instanceType=aks.types[0].lower(),
        spotMaxPrice=-1,
        osSku="Ubuntu",
        fipsEnabled=False,
        tags=None,
    )
    aks.stack.up()

    assert aks.cloud.all == [pool] and pool.nodes == nodes and "team" not in pool.document["tags"]
    assert not changes(aks.stack.up("--refresh"))


@slow
def test_a_preview_knows_what_the_new_nodes_would_be(aks):
    aks.edit_block(instanceType="Standard_D4ds_v5")
    aks.serve()

    aks.edit_block(priority="Spot")
    assert SPOT_KEY in finding(aks.stack.preview(ok=False).output, "default/pair", "no-fit")

    aks.edit_block(priority=None, instanceType=aks.types[1])
    assert "ephemeral" in finding(aks.stack.preview(ok=False).output, "pool workers", "settings-not-carried")

    aks.edit_block(osDiskType="Managed")
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "spread"}}
    aks.cluster.deploy(workloads.deployment("spread", 4, pod_spec={"topologySpreadConstraints": [spread]}))
    assert "nodeTaintsPolicy: Honor" in finding(
        aks.stack.preview(ok=False).output, "default/spread", "cordon-refused"
    )


@slow
def test_a_count_that_lags_behind_the_autoscaler_removes_no_machine(aks):
    aks.cloud.contrary = True
    aks.cloud.uses_entra = False
    aks.stack.edit(maxSize=5)
    aks.stack.up()
    (pool,) = aks.cloud.all
    on_loop(aks.cloud.add_member)(pool)
    aks.cloud.stale_counts[pool.name] = 2
    aks.edit_block(tags={"team": "shop"})

    aks.stack.up()

    assert len(pool.nodes) == 3 and pool.document["tags"]["team"] == "shop"


@slow
def test_a_failed_operation_rolls_back_and_few_writes_are_spent(aks):
    old = aks.serve()
    aks.cloud.faults.on(
        Match("PUT", body="incoming"),
        lambda: setattr(aks.cloud, "next_failure", "no capacity in the region"),
        applied=False,
    )
    aks.edit_block(instanceType=aks.types[1])

    run, _ = aks.up_under_load(ok=False)

    assert "Rolled back" in run.output and "no capacity in the region" in run.output
    assert aks.settled() is old
    before = len(aks.cloud.writes())
    aks.up_under_load()
    assert [call.method for call in aks.cloud.writes()[before:]] == ["PUT", "PUT", "DELETE", "PUT"]


@slow
def test_a_regular_pool_becomes_spot_and_a_disk_of_zero_is_the_default(aks):
    aks.edit_block(osDiskSizeGb=0)
    aks.stack.up()
    assert not changes(aks.stack.up("--refresh"))
    aks.edit_block(evictionPolicy="Deallocate")
    assert "must be Spot" in aks.stack.preview(ok=False).output

    aks.edit_block(priority="Spot")
    aks.stack.up()

    assert aks.settled().document["scaleSetPriority"] == "Spot"


def test_no_write_resumes_an_upgrade_of_aks_that_has_failed(aks):
    aks.stack.edit(adopt=aks.add_native_pool())
    (pool,) = aks.cloud.all
    pool.document |= {"provisioningState": "Failed", "orchestratorVersion": "1.34.3"}

    assert "would resume its drain" in aks.stack.up(ok=False).output
    assert not aks.cloud.writes()
