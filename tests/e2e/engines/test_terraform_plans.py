"""What OpenTofu's plans say: spellings, drift, unknowns, imports, old states and bad input."""

import json
import subprocess

import pytest

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.paths import ROOT, product_dir
from lab.pulumi import STOP_PODS
from lab.terraform import POOL, Module, said


def test_spellings_stay_and_only_real_drift_shows(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    groups = sorted((lab.cloud.add_security_group(name).id for name in "ab"), reverse=True)
    module = Module.of_pool(
        lab,
        sks,
        version="v1.33",
        labels={"example.com/teamName": "Web"},
        taints=[{"key": "tier", "value": "web", "effect": "PreferNoSchedule"}],
        triggers={},
        exoscale={
            "instance_type": "Standard.Medium",
            "security_group_ids": groups,
            "description": "web",
            "deploy_target_id": "",
        },
        rollout={"max_surge": 2, "overrides": [{"namespace": "batch", "move": "evict"}]},
    )
    module.apply()
    pool, state = assert_settled(sks), module.attributes()
    assert all(node["metadata"]["labels"]["example.com/teamName"] == "Web" for node in cluster.live_nodes())
    assert state["exoscale"]["instance_type"] == "Standard.Medium"
    module.assert_no_change()

    module.edit(version="1.33.0", exoscale={"disk_size": 50}, rollout={"soak": "1000ms"})
    with lab.no_writes():
        module.apply()

    pool.settings["description"] = "edited by hand"
    output = said(module.apply())
    assert '"edited by hand"' in output
    assert "Standard.Medium" not in output
    assert assert_settled(sks) is pool
    assert pool.settings["description"] == "web"
    module.assert_no_change()


@pytest.mark.slow
def test_unknown_values_at_any_depth_replace_nothing(lab: Lab, sks: SksCluster) -> None:
    values = {"cluster": sks.id, "text": "a", "size": 2, "key": lab.cloud.environment()["EXOSCALE_API_KEY"]}
    late = "${terraform_data.late.output.%s}"
    module = Module.of_pool(
        lab,
        sks,
        size=late % "size",
        labels={"team": late % "text"},
        taints=[{"key": "tier", "value": late % "text", "effect": "PreferNoSchedule"}],
        triggers="${{a = terraform_data.late.output.text}}",
        exoscale={"cluster_id": late % "cluster", "description": "pool " + late % "text"},
        rollout={"overrides": [{"namespace": late % "text", "move": "evict"}]},
    )
    module.edit("terraform_data.late", input=values)
    module.apply()
    pool = assert_settled(sks)

    module.edit("terraform_data.late", input={"size": 3})
    assert "0 destroyed" in said(module.apply())
    assert assert_settled(sks) is pool
    assert len(module.attributes()["nodes"]) == 3

    module.change({"provider": {"safenodepool": {"exoscale_key": late % "key"}}})
    module.edit("terraform_data.late", input={"other": 1})
    with lab.no_writes():
        calls = len(lab.cloud.faults.calls)
        module.plan("-out=saved")
        assert len(lab.cloud.faults.calls) == calls, "the fallback credentials may be another account's"
        module.apply("saved")
    module.assert_no_change()

    module.edit("terraform_data.late", input={"cluster": lab.add_cluster("other").id})
    with lab.no_writes():
        assert "That takes a plan that knows" in said(module.apply(ok=False))
        assert "# forces replacement" in module.plan().output


@pytest.mark.slow
def test_a_native_pool_is_imported_with_no_change(lab: Lab, sks: SksCluster) -> None:
    pool = lab.cloud.add_pool(sks, "workers", 2, fields={"labels": {"teamName": "web"}})
    module = Module.of_pool(lab, sks, version=None, rollout=None, labels={"teamName": "web"})

    with lab.no_writes():
        assert "<cluster id>/<pool id>@<zone>" in said(module.run("import", POOL, "workers", ok=False))
        module.run("import", POOL, f"{sks.id}/{pool.id}@{sks.zone}")
        module.assert_no_change()
    module.edit(size=3)
    module.apply()

    assert assert_settled(sks) is pool
    assert module.attributes()["pool_id"] == pool.id
    assert pool.size == 3


@pytest.mark.slow
def test_a_blocker_points_at_its_attribute(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    module = Module.of_pool(lab, sks)
    module.apply()
    cluster.deploy(workloads.bare_pod("orphan"))
    module.edit(triggers={"image": "2"}, exoscale={"instance_type": "standard.nonesuch"})

    with lab.no_writes():
        lines = module.plan("-json", ok=False).output.splitlines()
        found = [entry["diagnostic"] for entry in map(json.loads, lines) if "diagnostic" in entry]
        assert any('"instance_type"' in item.get("snippet", {}).get("code", "") for item in found), found
        module.edit(exoscale={"instance_type": "standard.large"})
        assert "default/orphan" in said(module.apply(ok=False))
    module.env |= STOP_PODS
    module.destroy("-refresh=false")
    assert sks.pools == []


def test_bad_input_is_named_as_terraform_spells_it(lab: Lab) -> None:
    module = Module.of_example(lab)
    (module.directory / "bad.tf").write_text("""
resource "safenodepool_pool" "nested" {
  name     = "nested"
  size     = 1
  labels   = { "safenodepool/diskSize" = "x" }
  exoscale = { zone = "ch-gva-2", cluster_id = var.cluster_id, instance_type = "gpu.small", disk_size = 1 }
}
resource "safenodepool_pool" "number" {
  name     = "number"
  size     = 1
  version  = 1.30
  exoscale = { zone = "ch-gva-2", cluster_id = var.cluster_id, instance_type = "standard.large" }
}
""")
    output = said(module.run("validate", ok=False))

    assert "exoscale.disk_size: must be from 20" in output
    assert 'labels["safenodepool/diskSize"]: keys under safenodepool/ are reserved' in output
    assert 'Put the version in quotes: "1.30"' in output
    assert output.count("Error:") == 3


def test_the_plugin_says_what_it_is_when_run_by_hand() -> None:
    plugin = product_dir() / "terraform-provider-safenodepool"
    run = subprocess.run([plugin], env={}, capture_output=True, text=True, timeout=60)
    assert (run.returncode, run.stdout) == (1, "")
    assert "This is a plugin" in run.stderr


@pytest.mark.slow
def test_each_stored_state_of_an_earlier_release_plans_no_change(lab: Lab) -> None:
    samples = sorted((ROOT / "tests/fixtures/terraform").glob("*.tfstate"))
    assert samples
    for sample in samples:
        module = Module(lab)
        (module.directory / "terraform.tfstate").write_text(sample.read_text())
        module.change(json.loads(sample.with_suffix(".tf.json").read_text()))
        module.assert_only_sensitivity_changes()
