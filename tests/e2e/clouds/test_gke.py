"""What is particular to GKE."""

from collections import Counter

import pytest

from lab import workloads
from lab.backends.gke.api import CLUSTER_ID
from lab.backends.gke.pools import SCOPES, ZONES
from lab.faults import Match
from lab.findings import finding
from lab.loop import on_loop
from lab.pulumi import changes

slow = pytest.mark.slow


def test_what_gke_would_refuse_is_named(gke):
    gke.cloud.pod_range_prefix = 22
    gke.cloud.add_native_pool("other", 2)
    gke.stack.edit(size=3)
    assert "needs 768 more" in finding(gke.stack.preview(ok=False).output, "pool workers", "limit-addresses")

    gke.edit_block(maxPodsPerNode=32, instanceType="n4-standard-4", nodeConfig={"diskType": "pd-ssd"})
    assert "Hyperdisk" in finding(gke.stack.preview(ok=False).output, "pool workers", "settings-not-carried")

    gke.edit_block(instanceType=gke.types[0], nodeConfig={"diskType": "hyperdisk-balanced"})
    said = gke.stack.preview(ok=False).output
    assert "pd-balanced" in finding(said, "pool workers", "settings-not-carried")

    gke.stack.edit(
        name="Workers", labels={f"key{index}": "v" * 63 for index in range(11)}, gke={"project": None}
    )
    said = gke.stack.preview(ok=False).output
    assert "a letter first" in said and "has room for 700" in said and "give the cluster by its id" in said


@slow
def test_a_maintenance_exclusion_that_has_ended_keeps_no_upgrade_away(gke):
    gke.cloud.exclusion_end = "2020-01-01T00:00:00Z"
    assert finding(gke.stack.preview().output, "pool workers", "auto-upgrade")


@slow
def test_size_counts_all_zones_and_growth_shrinks_none(gke):
    gke.cloud.has_only_a_name = gke.cloud.has_release_channel = True
    gke.stack.edit(size=3, maxSize=9)
    gke.stack.up()
    (pool,) = gke.cloud.all
    assert Counter(member.zone for member in pool.members) == {ZONES[0]: 2, ZONES[1]: 1}
    for _ in range(2):
        on_loop(gke.cloud.add_member)(pool, ZONES[0])
    nodes = pool.nodes

    gke.stack.edit(size=6)
    gke.stack.up()

    assert set(nodes) < set(pool.nodes)
    assert Counter(member.zone for member in pool.members) == {ZONES[0]: 4, ZONES[1]: 2}


@slow
def test_stamps_and_other_spellings_start_nothing(gke):
    config = {
        "spot": True,
        "oauthScopes": ["cloud-platform"],
        "guestAccelerator": {"type": "nvidia-tesla-t4", "count": 1},
    }
    gke.edit_block(instanceType="n1-standard-4", nodeConfig=config)
    gke.stack.up()
    (pool,) = gke.cloud.all
    nodes = pool.nodes
    assert not changes(gke.stack.up("--refresh"))

    spelt = {
        "imageType": "cos_containerd",
        "diskSizeGb": 100,
        "preemptible": False,
        "metadata": {"disable-legacy-endpoints": "true"},
    }
    gke.edit_block(
        cluster=CLUSTER_ID, project=None, location=None, nodeLocations=ZONES[::-1], nodeConfig=spelt
    )
    gke.edit_block(management={"autoUpgrade": False}, upgradeSettings={"maxSurge": 0, "maxUnavailable": 1})
    gke.stack.edit(taints=[{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}])

    assert changes(gke.stack.up()) == {"update": 1}
    assert gke.cloud.all == [pool] and pool.nodes == nodes
    assert pool.document["management"] == {"autoRepair": True, "autoUpgrade": False}
    assert pool.document["upgradeSettings"] == {"maxSurge": 0, "maxUnavailable": 1, "strategy": "SURGE"}
    assert not changes(gke.stack.up("--refresh"))

    gke.edit_block(instanceType=gke.types[0], nodeConfig={"guestAccelerator": None, "spot": None})
    gke.stack.edit(taints=None)
    gke.stack.up()
    (new,) = gke.cloud.all
    assert not {"accelerators", "spot", "taints"} & new.document["config"].keys()


@slow
def test_rolling_gives_each_zones_pods_a_node_in_that_zone(gke):
    gke.stack.up()
    (old,) = gke.cloud.all
    # The second zone's node is the cheaper to empty, and the first new node is not in that zone.
    for name, replicas, zone in (("many", 3, ZONES[0]), ("one", 1, ZONES[1])):
        placing = {"nodeSelector": {"topology.kubernetes.io/zone": zone}}
        gke.cluster.deploy(workloads.deployment(name, replicas, pod_spec=placing), workloads.service(name))
    gke.stack.edit(triggers={"turn": "1"}, rollout={"strategy": "rolling"})

    _, seen = gke.up_under_load()

    assert gke.settled() is not old and seen.most_machines == 3


@slow
def test_a_removal_that_one_zone_turns_away_is_finished(gke):
    gke.stack.edit(size=4)
    pool = gke.serve()
    refusal = gke.cloud.faults.fail(Match("POST", "deleteInstances", skip=1), 429)
    gke.stack.edit(size=1)

    gke.up_under_load()

    assert refusal.hits and gke.settled() is pool and len(pool.nodes) == 1


@slow
def test_growth_removes_no_machine_that_the_autoscaler_has_just_added(gke):
    gke.stack.edit(maxSize=9)
    gke.stack.up()
    (pool,) = gke.cloud.all

    def autoscale():
        for zone in ZONES * 2:
            gke.cloud.add_member(pool, zone)

    gke.cloud.faults.on(Match("POST", "/instanceGroupManagers/[^/]+/(?!list)"), autoscale, applied=False)
    gke.stack.edit(size=3)
    gke.stack.up()

    assert len(pool.nodes) == 7


@slow
def test_a_machine_types_own_gpus_keep_their_driver_and_scopes_have_short_names(gke):
    driver = {"gpuDriverInstallationConfig": {"gpuDriverVersion": "LATEST"}}
    gpu = {"acceleratorType": "nvidia-l4", "acceleratorCount": "1"} | driver
    scopes = [SCOPES + "logging.write", SCOPES + "devstorage.read_only"]
    config = {"machineType": "g2-standard-4", "accelerators": [gpu], "oauthScopes": scopes}
    gke.stack.edit(adopt=gke.add_native_pool(2, {"config": config}))
    gke.edit_block(instanceType="g2-standard-4", nodeConfig={"oauthScopes": ["logging-write", "storage-ro"]})
    gke.stack.up()
    assert not changes(gke.stack.up("--refresh"))

    gke.stack.edit(triggers={"turn": "1"})
    gke.stack.up()
    assert gke.settled().document["config"]["accelerators"] == [gpu]

    gke.edit_block(instanceType=gke.types[0])
    gke.stack.up()
    assert "accelerators" not in gke.settled().document["config"]
