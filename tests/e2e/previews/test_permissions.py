"""The roles in examples/rbac/ suffice, and a user who lacks them learns so before any write."""

import pytest
import yaml

from lab import workloads
from lab.cluster import Cluster
from lab.exoscale.model import SksCluster
from lab.findings import blockers, finding, offered
from lab.harness import Lab, assert_settled
from lab.paths import EXAMPLES
from lab.scenario import Scenario

pytestmark = pytest.mark.slow


def apply(cluster: Cluster, name: str) -> None:
    for item in yaml.safe_load_all((EXAMPLES / "rbac" / name).read_text()):
        cluster.kube.create(item)


def forbidden(cluster: Cluster) -> set[str]:
    return {f"{call.method} {call.path}" for call in cluster.faults.calls if call.status == 403}


def test_a_pools_whole_life_runs_under_the_example_roles(lab: Lab, sks: SksCluster, cluster: Cluster) -> None:
    apply(cluster, "rollout.yaml")
    apply(cluster, "rehearse.yaml")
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
    stack.stop_and_destroy()
    assert not sks.pools
    assert not forbidden(cluster)


def test_the_least_role_reads_no_secret_and_a_pod_that_stops_first_needs_more_or_consent(lab, sks, cluster):
    apply(cluster, "rollout.yaml")
    stack = lab.stack(sks, exoscale={"kubeconfigGroups": ["safenodepool"]})
    stack.up()
    cluster.deploy(*workloads.small(), workloads.stateful_set("db", 2))
    stack.edit(triggers={"image": "2"})

    with lab.no_writes():
        refusal = stack.up(ok=False).output

    assert "rehearse.yaml" in finding(blockers(refusal), "default/db", "unchecked")
    assert "secrets" not in (EXAMPLES / "rbac" / "rollout.yaml").read_text()
    stack.edit(rollout=offered(refusal))
    stack.up()
    assert_settled(sks)


@pytest.mark.parametrize(
    "resource", ["pods/status", "*/scale", "validatingwebhookconfigurations", "networkpolicies", "cronjobs"]
)
def test_a_role_that_lacks_one_right_is_refused_before_any_write(lab, sks, cluster, resource):
    for item in yaml.safe_load_all((EXAMPLES / "rbac" / "rollout.yaml").read_text()):
        for rule in item.get("rules", []):
            rule["resources"] = [name if name != resource else "nothing" for name in rule["resources"]]
        cluster.kube.create(item)
    stack = lab.stack(sks)
    stack.up()
    cluster.deploy(*workloads.small())
    stack.edit(triggers={"image": "2"}, exoscale={"kubeconfigGroups": ["safenodepool"]})

    with lab.no_writes():
        refusal = blockers(stack.up(ok=False).output)

    assert resource in finding(refusal, "the kubeconfig's user", "permissions")
    assert refusal.count("[permissions]") == 1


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
    stuck = workloads.deployment("stuck", 2)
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


def test_an_operators_pod_that_tolerates_the_cordon_needs_the_right_to_run_a_placeholder(lab):
    it = Scenario(lab)
    for item in yaml.safe_load_all((EXAMPLES / "rbac" / "rollout.yaml").read_text()):
        if item["kind"] == "Role":
            item["rules"] = [rule for rule in item["rules"] if rule["resources"] != ["pods"]]
        it.cluster.kube.create(item)
    tolerant = workloads.bare_pod("agent", pod_spec={"tolerations": [{"operator": "Exists"}]})
    it.cluster.deploy(workloads.owned_by(it.operator_resource("agents"), tolerant))
    it.stack.edit(triggers={"image": "2"}, exoscale={"kubeconfigGroups": ["safenodepool"]})

    refusal = it.stack.preview(ok=False).output

    assert "create pods in kube-system" in finding(refusal, "the kubeconfig's user", "permissions")
