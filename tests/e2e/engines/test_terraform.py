"""Rollouts under the real OpenTofu and Terraform."""

from pathlib import Path

import pytest

from lab import scene as steps
from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import Pool, SksCluster
from lab.harness import Lab, assert_settled
from lab.loop import wait_until
from lab.machine import Behaviour, PodFault
from lab.pulumi import STOP_PODS
from lab.terraform import POOL, QUICK_ROLLOUT, Module, said

LARGE = {"instance_type": "standard.large"}


def serving(module: Module, sks: SksCluster) -> Pool:
    """Applies the module, and puts workloads on its pool."""
    sks.kubernetes.nodes.node_removal_seconds = 1
    module.apply()
    sks.kubernetes.deploy(*workloads.small())
    return assert_settled(sks)


@pytest.mark.parametrize("program", ["tofu", pytest.param("terraform", marks=pytest.mark.slow)])
def test_the_example_is_created_upgraded_with_no_failed_request_and_destroyed(
    lab: Lab, sks: SksCluster, cluster: Cluster, dist: Path, program: str
) -> None:
    module = Module.of_example(lab, program)
    module.install_from_mirror(*dist.glob("*.zip"))
    dev = ["-var-file=dev.tfvars", f"-var=cluster_id={sks.id}", "-var=soak=1s", "-var=size=3"]
    module.apply(*dev)
    old, before = assert_settled(sks), module.attributes()
    cluster.deploy(*workloads.small())
    lab.upgrade(sks, "1.34")
    dev.append("-var=kube_version=1.34")

    with lab.no_writes():
        plan = said(module.plan(*dev, "-out=saved"))
    assert "0 to add, 1 to change, 0 to destroy" in plan
    assert "will be replaced blue-green" in plan
    assert "safenodepool status --watch" in plan
    assert f'pool_id = "{old.id}" -> (known after apply)' in plan
    with cluster.witness() as seen:
        module.apply("saved")

    seen.assert_no_failed_request()
    assert not seen.shortfall
    new, after = assert_settled(sks), module.attributes()
    assert after["pool_id"] == new.id != old.id
    assert after["id"] == before["id"]
    assert sorted(after["nodes"]) == new.nodes
    assert after["kubelet_version"].removeprefix("v") == "1.34.3"
    module.assert_no_change(*dev)
    assert "SAFENODEPOOL_STOP_PODS=1" in said(module.destroy(*dev, ok=False))
    module.env |= STOP_PODS
    module.destroy(*dev)
    assert sks.pools == []
    assert module.instances() == {}


@pytest.mark.slow
def test_the_examples_stages_leave_each_other_alone(lab: Lab, sks: SksCluster) -> None:
    module = Module.of_example(lab)
    for stage in ("dev", "qa", "prod"):
        module.run("workspace", "new", stage)
        module.apply(f"-var-file={stage}.tfvars", f"-var=cluster_id={sks.id}")

    assert {pool.name: pool.size for pool in sks.pools} == {
        "workers-dev": 6,
        "workers-qa": 3,
        "workers-prod": 8,
    }
    module.env["TF_WORKSPACE"] = "dev"
    module.assert_no_change("-var-file=dev.tfvars", f"-var=cluster_id={sks.id}")
    assert module.attributes(workspace="dev")["pool_id"] == sks.pools[0].id


@pytest.mark.slow
def test_a_rollback_keeps_the_prior_inputs(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    module = Module.of_pool(lab, sks)
    old = serving(module, sks)
    cluster.nodes.new_machines = Behaviour(joins=False)
    module.edit(exoscale=LARGE, rollout={"ready_timeout": "3s"})

    with cluster.witness() as seen:
        assert "Rolled back" in said(module.apply(ok=False))

    seen.assert_no_failed_request()
    assert assert_settled(sks) is old
    assert module.attributes()["exoscale"]["instance_type"] == "standard.medium"
    assert "1 to change" in said(module.plan())
    module.edit(exoscale={"instance_type": "standard.medium"}, rollout=QUICK_ROLLOUT)
    module.assert_no_change()


@pytest.mark.slow
def test_ctrl_c_reattaches_pods_and_the_old_config_undoes(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    module = Module.of_pool(lab, sks)
    cluster.faults.on(steps.DETACH.match, lambda: lab.runs()[-1].interrupt())
    old = serving(module, sks)
    cluster.nodes.new_machines.pod_faults = [PodFault(extra_delay=600)]
    module.edit(exoscale=LARGE)

    with cluster.witness() as seen:
        assert "Apply again" in said(module.apply(ok=False))
        assert len(sks.pools) == 2
        assert not [text for text in cluster.leftovers() if text.startswith("pod ")]
        module.edit(exoscale={"instance_type": "standard.medium"})
        assert "will be undone" in said(module.apply())

    seen.assert_no_failed_request()
    assert assert_settled(sks) is old
    module.assert_no_change()


@pytest.mark.slow
def test_a_killed_apply_is_resumed(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    module = Module.of_pool(lab, sks)
    cluster.faults.on(steps.EVICT.match, lambda: lab.runs()[-1].kill_engine())
    old = serving(module, sks)
    module.edit(exoscale=LARGE)

    with cluster.witness() as seen:
        killed = module.apply(ok=False)
        wait_until(lambda: not killed.plugins(), "the plugin to notice", 120)
        assert len(sks.pools) == 2
        assert "will be resumed" in said(module.apply())

    seen.assert_no_failed_request()
    assert module.attributes()["pool_id"] == assert_settled(sks).id != old.id
    module.assert_no_change()


@pytest.mark.slow
def test_a_plan_to_roll_behind_a_balancer_holds_even_once_the_balancer_is_gone(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    module = Module.of_pool(lab, sks, size=1)
    module.edit("terraform_data.service", triggers_replace=f"${{{POOL}.instance_pool_id}}")
    pool = serving(module, sks)
    cluster.deploy(
        workloads.deployment("ingress", 1, stop_after=4),
        workloads.service("ingress", traffic_policy="Cluster"),
    )
    balancer = lab.cloud.bind_balancer(pool, "ingress", check_seconds=2)
    first = pool.nodes
    module.edit(exoscale=LARGE)

    with cluster.witness() as seen:
        output = said(module.apply())

    seen.assert_no_failed_request()
    assert seen.requests["balancer:ingress"]
    assert "since load balancer" in output
    assert "0 added, 1 changed, 0 destroyed" in output
    second = pool.nodes
    assert assert_settled(sks) is pool
    assert second != first

    module.edit(triggers={"image": "2"})
    module.plan("-out=saved")
    lab.cloud.wait(lab.cloud.delete_balancer(balancer))
    module.apply("saved")
    assert assert_settled(sks) is pool
    assert module.attributes()["nodes"] == pool.nodes != second


@pytest.mark.slow
def test_replace_and_taint_never_take_the_last_nodes(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    module = Module.of_pool(lab, sks)
    old = serving(module, sks)

    with cluster.witness() as seen:
        assert "first half of a replacement" in said(module.apply(f"-replace={POOL}", ok=False))
        module.run("taint", POOL)
        assert "first half of a replacement" in said(module.apply(ok=False))
        assert assert_settled(sks) is old
        module.edit(lifecycle={"create_before_destroy": True})
        module.apply()

    seen.assert_no_failed_request()
    assert module.attributes()["pool_id"] == assert_settled(sks).id != old.id


@pytest.mark.slow
def test_an_interrupted_create_is_finished_under_its_workloads(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    module = Module.of_pool(lab, sks)
    cluster.nodes.new_machines = Behaviour(boot_seconds=10)
    run = module.start("apply", "-auto-approve")
    wait_until(lambda: [pool for pool in sks.pools if pool.state == "running"], "the pool", 240)
    run.interrupt()
    run.wait(ok=False)
    assert module.instances()[POOL]["status"] == "tainted"
    (pool,) = sks.pools
    cluster.wait_for_nodes(pool.nodes)
    cluster.deploy(*workloads.small())

    with cluster.witness() as seen:
        module.apply()

    seen.assert_no_failed_request()
    assert assert_settled(sks) is pool
    module.assert_no_change()


@pytest.mark.slow
def test_a_guard_empties_a_native_pool_before_it_goes(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    label = "node.exoscale.net/nodepool-id"
    guard = "safenodepool_guard.workers"
    old = lab.cloud.add_pool(sks, "old", 2)
    cluster.deploy(*workloads.small())
    module = Module(lab)
    module.edit(
        guard,
        kubeconfig=cluster.kubeconfig(),
        node_selector={label: old.id},
        rollout={"soak": "1s", "settle": "1s"},
    )
    module.apply()
    new = lab.cloud.add_pool(sks, "new", 2)
    module.edit("terraform_data.pool", input=new.id)
    module.edit(guard, node_selector={label: "${terraform_data.pool.output}"})

    with cluster.witness() as seen:
        output = module.apply().output

    seen.assert_no_failed_request()
    assert set(cluster.placement().values()) <= set(new.nodes)
    assert "client-key-data" not in output
    module.assert_no_change()
