"""What AKS, GKE and Kapsule do alike, beyond the contract."""

import json
import re

import pytest

from lab import terraform, workloads
from lab.faults import Match
from lab.findings import finding
from lab.loop import on_loop, wait_until
from lab.machine import PodFault
from lab.managed.site import site_of
from lab.pulumi import changes

slow = pytest.mark.slow
WRITE = "PUT|POST|PATCH|DELETE"
POOLS = "(?i)pools(?!.*list)"
REMOVAL = "/deleteMachines|/deleteInstances|/nodes/"
# For each cloud: settings that a native pool may have.
NATIVE = {
    "aks": {
        "osDiskSizeGB": 200,
        "maxPods": 50,
        "availabilityZones": ["2", "1"],
        "tags": {"team": "shop"},
        "nodeLabels": {"tier": "web"},
        "kubeletConfig": {"failSwapOn": False},
        "linuxOSConfig": {"sysctls": {"vmMaxMapCount": 262144}},
    },
    "gke": {
        "maxPodsConstraint": {"maxPodsPerNode": "32"},
        "management": {"autoRepair": True},
        "config": {
            "diskSizeGb": 200,
            "labels": {"tier": "web"},
            "serviceAccount": "nodes@lab.iam.gserviceaccount.com",
            "linuxNodeConfig": {"sysctls": {"net.core.somaxconn": "4096"}},
        },
    },
    "scaleway": {
        "root_volume_size": 50 * 10**9,
        "autohealing": True,
        "tags": ["team-shop"],
        "labels": {"tier": "web"},
        "kubelet_args": {"maxPods": "50"},
        "max_termination_grace_period": "1800s",
    },
}


def holds(document, part):
    if isinstance(part, dict):
        return all(holds(document.get(key, {}), value) for key, value in part.items())
    return sorted(document) == sorted(part) if isinstance(part, list) else document == part


@slow
def test_an_adopted_pool_is_upgraded_with_all_its_settings(managed):
    cloud, stack = managed.cloud, managed.stack
    stack.edit(adopt=managed.add_native_pool(2, NATIVE[cloud.block]))
    (native,) = cloud.all
    nodes = native.nodes

    assert managed.serve() is native and native.nodes == nodes
    stack.refresh()
    assert not changes(stack.up())

    cloud.version = "1.34.3"
    stack.edit(version="v1.34")
    managed.up_under_load()

    new = managed.settled()
    assert new is not native and stack.outputs()["kubeletVersion"] == "1.34.3"
    assert holds(new.document, NATIVE[cloud.block]), new.document
    assert cloud.block != "gke" or not new.document["management"]["autoUpgrade"]
    assert not changes(stack.up("--refresh"))


@slow
def test_a_replacement_by_the_engine_keeps_all_but_what_the_program_has_dropped(managed):
    stack, native = managed.stack, NATIVE[managed.cloud.block]
    stack.edit(adopt=managed.add_native_pool(2, native), labels={"tier": "web"})
    stack.up()
    old = managed.settled()

    stack.edit(labels=None)
    stack.up("--replace", stack.urn())

    new = managed.settled()
    rest = json.loads(json.dumps(native).replace('"tier": "web"', ""))
    assert new is not old and holds(new.document, rest) and not holds(new.document, native)
    assert not changes(stack.up("--refresh"))


@slow
def test_settings_are_handed_on_by_a_pool_that_the_state_does_not_know(lab):
    with site_of(lab, "scaleway") as site:
        cloud, stack = site.cloud, site.stack
        stack.edit(adopt=site.add_native_pool(2, NATIVE["scaleway"]))
        stack.up()
        cloud.faults.on(Match("DELETE", POOLS), lambda: lab.runs()[-1].stop())
        stack.edit(triggers={"turn": "1"})
        stack.up(ok=False)
        wait_until(lambda: len(cloud.all) == 1, "the old pool to go")
        (second,) = cloud.all
        stack.unlock()

        stack.edit(triggers={"turn": "2"})
        stack.up()

        third = site.settled()
        assert third is not second and holds(third.document, NATIVE["scaleway"]), third.document


@slow
def test_status_takes_a_new_pool_that_starts_empty_for_no_loss(lab):
    with site_of(lab, "gke") as site:
        site.serve()
        rolling = {"strategy": "rolling", "maxSurge": 0, "maxUnavailable": 1, "hold": "beforeRemoval"}
        site.stack.edit(triggers={"turn": "1"}, rollout=rolling)
        site.stack.up()
        assert site.stack.outputs()["held"] and [len(pool.nodes) for pool in site.cloud.all] == [2, 0]

        status = lab.command("status", env={"KUBECONFIG": str(site.cluster.plane.kubeconfig_path)})

        assert "no Ready node" not in status.wait(ok=True).output


@pytest.mark.parametrize("name", ["aks", "scaleway"])
def test_an_autoscaler_is_switched_off_only_if_the_program_would_restore_it(lab, name):
    autoscaled = {
        "aks": {"enableAutoScaling": True, "minCount": 1, "maxCount": 5},
        "scaleway": {"autoscaling": True, "max_size": 5},
    }
    with site_of(lab, name) as site:
        site.stack.edit(adopt=site.add_native_pool(2, autoscaled[name]))
        site.stack.up()
        site.stack.edit(size=3)
        said = site.stack.preview(ok=False).output
        assert "bounds of 1 and 5" in finding(said, "pool workers", "settings-not-declared")


@slow
def test_an_import_keeps_what_the_program_omits(managed):
    import_id = managed.add_native_pool(2, NATIVE[managed.cloud.block])
    (native,) = managed.cloud.all
    nodes = native.nodes
    managed.stack.edit(labels={"tier": "web"})

    managed.stack.import_pool("workers", import_id, "--generate-code=false")
    managed.stack.up()

    assert managed.cloud.all == [native] and native.nodes == nodes
    assert holds(native.document, NATIVE[managed.cloud.block])
    assert not changes(managed.stack.up("--refresh"))


@slow
def test_it_rolls_where_the_quota_has_no_room_for_a_second_pool(managed):
    cloud, stack = managed.cloud, managed.stack
    stack.edit(size=3)
    managed.edit_block(instanceType=managed.types[1])
    old = managed.serve()
    cloud.core_quota = 4 * cloud.cores[managed.types[1]]
    managed.edit_block(instanceType=managed.types[2])
    if cloud.block == "scaleway":  # whose API does not tell its quotas' use
        stack.edit(rollout={"strategy": "rolling"})
    assert "by rolling into a new pool, 1 at a time" in stack.preview().output
    cloud.faults.on(Match(path=REMOVAL), lambda: managed.lab.runs()[-1].stop())

    with managed.cluster.witness() as seen:
        stack.up(ok=False)
        wait_until(lambda: len(old.members) == 2, "the first old machine to go")
        (new,) = (pool for pool in cloud.all if pool is not old)
        stack.unlock()
        stack.up()

    seen.assert_no_failed_request()
    assert not seen.shortfall and seen.most_machines == 4
    assert managed.settled() is new and len(new.nodes) == 3


@slow
def test_a_rolling_change_to_bad_machines_rolls_back(managed):
    old = managed.serve()
    nodes = old.nodes
    managed.cluster.nodes.new_machines.pod_faults = [PodFault(stuck="ImagePullBackOff")]
    managed.stack.edit(triggers={"turn": "1"}, rollout={"strategy": "rolling", "readyTimeout": "20s"})

    run, seen = managed.up_under_load(ok=False)

    assert "Rolled back" in run.output and "ImagePullBackOff" in run.output
    assert managed.settled() is old and old.nodes == nodes and seen.most_machines == 3


@slow
def test_an_autoscaled_pool_keeps_its_size_and_bounds(managed):
    cloud, stack = managed.cloud, managed.stack
    stack.edit(maxSize=4)
    pool = managed.serve()
    on_loop(cloud.add_member)(pool)
    on_loop(cloud.add_member)(pool)
    managed.cluster.wait_for_nodes(pool.nodes)
    assert not changes(stack.up("--refresh"))

    faulty = next(iter(managed.cluster.placement().values()))
    stack.edit(replaceNodes=[faulty])
    managed.up_under_load()
    assert managed.settled() is pool and len(pool.nodes) == 4 and faulty not in pool.nodes
    assert cloud.bounds_of(pool) == (2, 4)

    stack.edit(size=1, maxSize=2)
    managed.up_under_load()
    assert managed.settled() is pool and len(pool.nodes) == 2
    assert cloud.bounds_of(pool) == (1, 2)

    stack.edit(size=2, maxSize=5, triggers={"turn": "1"}, rollout={"strategy": "rolling"})
    managed.up_under_load()
    new = managed.settled()
    assert new is not pool and len(new.nodes) == 2 and cloud.bounds_of(new) == (2, 5)


@slow
def test_a_busy_slow_and_throttling_cloud_that_loses_replies_gets_each_write_once(managed):
    cloud = managed.cloud
    old = managed.serve()
    cloud.operation_seconds = 3
    cloud.be_busy(8)
    cloud.faults.fail(Match("GET", POOLS, skip=3, times=2), 429, retry_after=2)
    cloud.faults.fail(Match(WRITE, POOLS), 429, retry_after=2)
    creation = cloud.faults.lose_reply(Match("PUT|POST", POOLS, body="incoming"))
    deletion = cloud.faults.lose_reply(Match("DELETE", POOLS), 502)
    managed.edit_block(instanceType=managed.types[1])

    _, seen = managed.up_under_load()

    assert creation.hits and deletion.hits
    assert managed.settled() is not old and seen.most_machines == 4


def test_a_preview_names_the_type_the_quota_and_the_clouds_own_upgrades(managed):
    cloud = managed.cloud
    assert "auto-upgrade" not in managed.stack.preview().output
    cloud.upgrades_by_itself = True
    assert "by itself" in finding(managed.stack.preview().output, "pool workers", "auto-upgrade")

    cloud.core_quota = 3
    if cloud.block != "scaleway":
        assert "needs 4 more" in finding(
            managed.stack.preview(ok=False).output, "pool workers", "limit-quota"
        )
    managed.edit_block(instanceType=managed.types[0] + "x")
    assert finding(managed.stack.preview(ok=False).output, "pool workers", "instance-type-unknown")
    assert not cloud.writes()


@slow
def test_terraform_replaces_it_and_the_fleet_sees_its_drift(managed):
    cloud, lab = managed.cloud, managed.lab
    module = terraform.Module(lab)
    module.env |= cloud.environment()
    block = {
        re.sub("[A-Z]", lambda found: "_" + found[0].lower(), key): value
        for key, value in cloud.location().items()
    }
    rollout = terraform.QUICK_ROLLOUT
    module.edit(
        name="workers", size=2, rollout=rollout, **{cloud.block: block | {"instance_type": managed.types[0]}}
    )
    module.apply()
    (old,) = cloud.all
    managed.cluster.deploy(*workloads.small())
    module.edit(**{cloud.block: {"instance_type": managed.types[1]}})

    with managed.cluster.witness() as seen:
        module.apply()

    seen.assert_no_failed_request()
    new = managed.settled()
    assert new is not old
    module.assert_no_change()

    stage = {"name": "dev", cloud.block: cloud.stage()}
    gate = {
        "type": "safenodepool:index:FleetGate",
        "properties": {"stage": "dev", "version": "1.34", "stages": [stage]},
    }
    gated = lab.project({"resources": {"gate": gate}}).stack("dev")
    gated.env = cloud.environment()
    gated.preview()
    managed.cluster.nodes.add("other", {"role": new.id})
    wait_until(lambda: managed.cluster.kube.find("Node", "other"), "another pool's node")
    by_nodes = {"name": "dev", "kubeconfig": str(managed.cluster.plane.kubeconfig_path)}
    lab.command("drift", "--stage", json.dumps(by_nodes)).wait(ok=True)
    on_loop(cloud.add_member)(new)
    report = lab.command("drift", "--json", "--stage", json.dumps(stage), env=cloud.environment()).wait(
        ok=False
    )
    (drift,) = json.loads(report.output)["clusters"][0]["drift"]
    assert (drift["field"], drift["declared"], drift["found"]) == ("size", "2", "3")
    assert "[fleet-drift]" in gated.preview(ok=False).output


@slow
def test_the_command_undoes_a_held_rollout(managed):
    old = managed.serve()
    nodes = old.nodes
    managed.stack.edit(triggers={"turn": "1"}, rollout={"strategy": "rolling", "hold": "beforeRemoval"})
    managed.up_under_load()
    assert managed.stack.outputs()["held"] and len(managed.cloud.all) == 2

    env = managed.cloud.environment() | {"KUBECONFIG": str(managed.cluster.plane.kubeconfig_path)}
    with managed.cluster.witness() as seen:
        managed.lab.command("undo", env=env).wait(ok=True)

    seen.assert_no_failed_request()
    assert managed.settled() is old and old.nodes == nodes
