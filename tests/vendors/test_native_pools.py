"""The real azurerm and google providers each make a pool in our stand-in. We adopt it, and upgrade it."""

from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lab import terraform, workloads
from lab.backends.aks.pools import CLUSTER_ID, SUBSCRIPTION
from lab.http_server import serving
from lab.managed.site import site_of

pytestmark = pytest.mark.timeout(900)


def adopt_and_upgrade(site, module, native, block):
    """Gives the documents of the native pool and of the one that replaces it."""
    module.apply()
    (old,) = site.cloud.all
    site.cluster.wait_for_nodes(old.nodes)
    site.cluster.deploy(*workloads.small())
    nodes, native_id = old.nodes, module.attributes(native)["id"]

    module.change({"resource": {native.partition(".")[0]: None}})
    module.change({"removed": [{"from": native, "lifecycle": {"destroy": False}}]})
    pool = {
        "name": "workers",
        "size": 2,
        "max_size": 4,
        "version": "1.33",
        "rollout": terraform.QUICK_ROLLOUT,
    }
    module.edit(adopt=native_id, **pool, **{site.cloud.block: block | {"instance_type": site.types[0]}})
    with site.cluster.witness() as seen:
        module.apply()
    assert not seen.starts and site.cloud.all == [old] and old.nodes == nodes
    module.assert_no_change()

    site.cloud.version = "1.34.3"
    module.edit(version="1.34")
    with site.cluster.witness() as seen:
        module.apply()
    seen.assert_no_failed_request()
    new = site.settled()
    assert new is not old and module.attributes()["kubelet_version"] == "1.34.3"
    assert site.cloud.bounds_of(new) == (2, 4)
    module.assert_no_change()
    return old.document, new.document


def settings_in(document, path=""):
    """By path. A client may send or leave out an empty one, and no list has an order."""
    if isinstance(document, dict):
        return {
            inner: value
            for key, item in document.items()
            for inner, value in settings_in(item, f"{path}/{key}").items()
        }
    return {path: sorted(map(str, document)) if isinstance(document, list) else document} if document else {}


def not_carried(old, new):
    carried = settings_in(new)
    own = {path: value for path, value in settings_in(old).items() if "safenodepool" not in path}
    return {path: value for path, value in own.items() if carried.get(path) != value}


def test_azurerm(lab):
    with site_of(lab, "aks") as site:
        module, native = terraform.Module(lab), "azurerm_kubernetes_cluster_node_pool.workers"
        module.use_vendors_provider("azurerm")
        module.env |= site.cloud.environment() | {"ARM_PROVIDER_ENHANCED_VALIDATION": "false"}
        provider = {
            "features": {},
            "subscription_id": SUBSCRIPTION.rpartition("/")[2],
            "resource_provider_registrations": "none",
        }
        module.change({"provider": {"azurerm": provider}})
        module.edit(
            native,
            name="workers",
            kubernetes_cluster_id=CLUSTER_ID,
            vm_size=site.types[0],
            node_count=2,
            auto_scaling_enabled=True,
            min_count=2,
            max_count=4,
            zones=["1", "2"],
            os_disk_size_gb=64,
            node_labels={"tier": "web"},
            node_taints=["dedicated=shop:PreferNoSchedule"],
            tags={"team": "shop"},
            upgrade_settings={"max_surge": "33%"},
            kubelet_config={"cpu_manager_policy": "static"},
        )

        old, new = adopt_and_upgrade(site, module, native, {"kubernetes_cluster_id": CLUSTER_ID})

    lost = not_carried(old, new)
    assert (lost.pop("/scaleSetPriority"), lost.pop("/upgradeSettings/maxUnavailable")) == ("Regular", "0")
    assert "scaleSetPriority" not in new and "maxUnavailable" not in new["upgradeSettings"]  # the defaults
    assert lost.keys() == {"/eTag", "/orchestratorVersion", "/currentOrchestratorVersion"}
    assert new["tags"]["team"] == "shop" and new["kubeletConfig"]["cpuManagerPolicy"] == "static"


class Forbidding(BaseHTTPRequestHandler):
    """The provider asks Google who it is, and would try for long to reach it."""

    def do_CONNECT(self):
        self.send_error(403)


def test_google(lab):
    with site_of(lab, "gke") as site, serving(HTTPServer(("127.0.0.1", 0), Forbidding)) as proxy:
        module, native = terraform.Module(lab), "google_container_node_pool.workers"
        module.use_vendors_provider("google")
        module.env |= site.cloud.environment() | {"HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_port}"}
        config = {
            "machine_type": site.types[0],
            "disk_size_gb": 64,
            "spot": True,
            "labels": {"tier": "web"},
            "tags": ["web"],
            "taint": [{"key": "dedicated", "value": "shop", "effect": "PREFER_NO_SCHEDULE"}],
            "oauth_scopes": ["cloud-platform"],
        }
        module.edit(
            native,
            **site.cloud.location(),
            name="workers",
            initial_node_count=1,
            node_config=config,
            autoscaling={"min_node_count": 1, "max_node_count": 2},
            management={"auto_repair": True, "auto_upgrade": False},
        )

        old, new = adopt_and_upgrade(site, module, native, site.cloud.location())

    lost = not_carried(old, new)
    bounds = {"/autoscaling/minNodeCount", "/autoscaling/maxNodeCount"}  # they have become totals
    assert lost.keys() == {"/name", "/etag", "/version", "/config/nodeImageConfig/image", *bounds}
    assert not new["management"]["autoUpgrade"]
    assert new["config"]["labels"]["tier"] == "web"
