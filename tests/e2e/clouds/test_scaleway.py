"""What is particular to Kapsule, and the stand-in beside recordings of the real one."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from lab.backends.scaleway.api import SECRET_KEY
from lab.backends.scaleway.pools import CLUSTER_ID, REGION
from lab.faults import Match
from lab.findings import finding
from lab.loop import on_loop, wait_until
from lab.managed.cloud import RefusalError
from lab.paths import ROOT
from lab.pulumi import changes

RECORDINGS = ROOT.parent / "shared/recordings/scaleway-kapsule.jsonl"
# They differ from one call to the next, or with the time between two calls.
OF_THE_MOMENT = {
    "id",
    "cluster_id",
    "region",
    "created_at",
    "updated_at",
    "status",
    "version",
    "security_group_id",
}


def comparable(pool):
    """The API has gained fields between the recordings, and has lost one."""
    later = {"labels": {}, "taints": [], "startup_taints": [], "error_message": None}
    pool = later | {key: value for key, value in pool.items() if key != "new_images_enabled"}
    pool["taints"] = sorted(pool["taints"], key=json.dumps)
    return {key: type(value) if key in OF_THE_MOMENT else value for key, value in pool.items()}


@pytest.mark.skipif(not RECORDINGS.exists(), reason="the recordings of Kapsule are not beside the project")
def test_the_stand_in_answers_as_the_recordings_do(scaleway):
    cloud, ids, compared = scaleway.cloud, {}, 0
    cloud.operation_seconds = 0
    scaleway.cluster.nodes.new_machines.joins = False
    for exchange in map(json.loads, RECORDINGS.read_text().splitlines()):
        url, real = urlsplit(exchange["path"]), exchange["reply"]
        is_list = exchange["method"] == "GET" and url.path.endswith(("/pools", "/nodes"))
        if not re.search("/pools|/nodes", url.path) or url.path.endswith("/upgrade"):
            continue
        if exchange["method"] == "POST":  # its own cluster may have had no pool of that name
            on_loop(cloud.all.__setitem__)(slice(None), [p for p in cloud.all if p.name != real["name"]])
        own = re.sub("[0-9a-f-]{36}", lambda found: ids.get(found[0], CLUSTER_ID), exchange["path"])
        if exchange["status"] == 404:
            wait_until(lambda: not any(pool.operations for pool in cloud.all), "the deletion")
            own = re.sub("[0-9a-f-]{36}", real["resource_id"], own)
        try:
            reply = on_loop(cloud.call)(
                exchange["method"],
                urlsplit(own).path,
                dict(parse_qsl(urlsplit(own).query)),
                exchange["request"],
            )
        except RefusalError as refusal:
            if exchange["status"] == 404:
                assert cloud.error_body(refusal) == real
            else:  # it is quicker to delete, and has one cluster for all tests
                assert real.get("status") == "deleting" or exchange["method"] == "GET", exchange
            continue
        if is_list:
            key = url.path.rpartition("/")[2]
            assert reply.keys() == real.keys()
            assert key == "pools" or all(
                a.keys() == b.keys() for a, b in zip(reply[key], real[key], strict=False)
            )
        else:
            ids[real["id"]] = reply["id"]
            assert comparable(reply) == comparable(real), exchange
            compared += 1
    assert compared > 90
    # The recorded tests let Kapsule pick the node that goes.
    cloud.violations[:] = [text for text in cloud.violations if "lower size" not in text]


def test_what_scaleway_would_refuse_is_named(scaleway):
    scaleway.cloud.out_of_stock = {"PRO2-XXS"}
    scaleway.edit_block(rootVolumeType="l_ssd", placementGroupId=f"{REGION}-1/{CLUSTER_ID}")
    scaleway.stack.edit(size=21)

    said = scaleway.stack.preview(ok=False).output

    assert "out of stock" in finding(said, "pool workers", "instance-type-zone")
    assert "no local storage" in said and "places in placement group" in said
    scaleway.edit_block(clusterId=CLUSTER_ID)
    assert "must be a region's name" in scaleway.stack.preview(ok=False).output


@pytest.mark.slow
def test_other_spellings_start_nothing_and_user_data_is_not_lost(scaleway):
    scaleway.stack.edit(adopt=scaleway.add_native_pool(2, {"user_data": {"cloud-init": "..."}}))
    scaleway.stack.up()
    (pool,) = scaleway.cloud.all
    nodes = pool.nodes
    group = f"{REGION}-1/{pool.document['security_group_id']}"
    scaleway.edit_block(clusterId=CLUSTER_ID, region=REGION, instanceType="pro2_xxs", securityGroupId=group)
    scaleway.edit_block(rootVolumeType="default_volume_type", rootVolumeSizeInGb=20, autohealing=True)

    assert changes(scaleway.stack.up()) == {"update": 1}

    assert scaleway.cloud.all == [pool] and pool.nodes == nodes and pool.document["autohealing"]
    scaleway.edit_block(zone=f"{REGION}-2")
    assert "belongs to the old pool's zone" in scaleway.stack.preview(ok=False).output
    scaleway.edit_block(zone=f"{REGION}-1", instanceType=scaleway.types[1])
    assert "user data" in finding(
        scaleway.stack.preview(ok=False).output, "pool workers", "settings-not-carried"
    )
    scaleway.cloud.faults.fail(Match("GET", "/user-data", times=None), 403)
    scaleway.stack.up(ok=False)
    assert scaleway.cloud.all == [pool]


@pytest.mark.slow
def test_a_cluster_that_another_key_cannot_see_is_not_taken_for_deleted(scaleway):
    scaleway.stack.up()
    other_key = SECRET_KEY.replace("cafe", "beef")
    scaleway.cloud.keys.add(other_key)
    scaleway.cloud.exists = False

    scaleway.stack.env["SCW_SECRET_KEY"] = other_key
    assert "another organization's" in scaleway.stack.refresh(ok=False).output
    assert scaleway.stack.resources()

    scaleway.stack.env["SCW_SECRET_KEY"] = SECRET_KEY
    scaleway.stack.refresh()
    assert not scaleway.stack.resources()
