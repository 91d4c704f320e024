"""The roles in examples/rbac/ suffice, and a user who lacks them learns so before any write."""

import re
from pathlib import Path

import pytest
import yaml

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.harness import Lab, assert_settled
from lab.paths import EXAMPLES, ROOT

pytestmark = pytest.mark.slow


def apply(cluster: Cluster, name: str, folder: Path = EXAMPLES / "rbac") -> None:
    for item in yaml.safe_load_all((folder / name).read_text()):
        cluster.kube.create(item)


def forbidden(cluster: Cluster) -> set[str]:
    return {f"{call.method} {call.path}" for call in cluster.faults.calls if call.status == 403}


def test_a_pools_whole_life_runs_under_the_example_roles(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    apply(cluster, "rollout.yaml")
    assert not forbidden(cluster)
    stack = lab.stack(sks, exoscale={"kubeconfigGroups": ["safenodepool"]})
    stack.up()
    old = assert_settled(sks)
    tolerant = workloads.deployment("operator", pod_spec={"tolerations": [{"operator": "Exists"}]})
    balanced = workloads.service("db", traffic_policy="Cluster")
    cluster.deploy(*workloads.small(), workloads.stateful_set("db", 2), balanced, tolerant)
    stack.edit(triggers={"image": "2"})

    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert assert_settled(sks) is not old
    stack.destroy()
    assert not sks.pools
    assert not forbidden(cluster)


def test_the_released_role_sees_no_heartbeat_and_waits_instead(
    lab: Lab, sks: SksCluster, cluster: Cluster
) -> None:
    apply(cluster, "rollout.yaml", ROOT / "tests" / "fixtures" / "rbac-0.1")
    assert not forbidden(cluster)
    stack = lab.stack(sks, exoscale={"kubeconfigGroups": ["safenodepool"]})
    stack.up()
    old = assert_settled(sks)
    cluster.deploy(*workloads.small())
    stack.edit(triggers={"image": "2"})

    with cluster.witness() as seen:
        run = stack.up()

    seen.assert_no_failed_request()
    assert "may not list leases in kube-node-lease" in run.output
    assert assert_settled(sks) is not old
    assert {re.findall(r"(\w+)\?", call)[0] for call in forbidden(cluster)} == {
        "cronjobs",
        "replicationcontrollers",
    }


def test_the_read_role_serves_check_but_blocks_a_rollout(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    stack = lab.stack(sks)
    stack.up()
    cluster.deploy(*workloads.small())
    apply(cluster, "read.yaml")
    kubeconfig = lab.directory / "reader.kubeconfig"

    with lab.no_writes():
        kubeconfig.write_text(cluster.kubeconfig("reader", ["safenodepool-readers"]))
        check = lab.command(
            "check", "--selector", "safenodepool/pool=workers", "--kubeconfig", str(kubeconfig)
        )
        assert "3 pods of 2 workloads will move" in check.wait(ok=True).output
        stack.edit(triggers={"image": "2"}, kubeconfig=str(kubeconfig))
        assert "docs/permissions.md" in stack.up(ok=False).output


@pytest.mark.parametrize("asked_by", ["annotation", "override"])
def test_a_forced_delete_needs_the_right_to_delete_in_that_namespace(lab, sks, cluster, asked_by):
    apply(cluster, "rollout.yaml")
    stack = lab.stack(sks, exoscale={"kubeconfigGroups": ["safenodepool"]})
    stack.up()
    stuck = workloads.deployment("stuck", 1)
    if asked_by == "annotation":
        stuck["spec"]["template"]["metadata"]["annotations"] = {"safenodepool/move": "forceDelete"}
    else:
        stack.edit(rollout={"overrides": [{"workload": "stuck", "move": "forceDelete"}]})
    cluster.deploy(stuck)
    stack.edit(triggers={"image": "2"})

    with lab.no_writes():
        assert "may not delete pods in default" in stack.preview(ok=False).output
    cluster.kubectl("create", "role", "deleter", "--verb=delete", "--resource=pods")
    cluster.kubectl("create", "rolebinding", "deleter", "--role=deleter", "--group=safenodepool")
    stack.up()

    assert_settled(sks)
