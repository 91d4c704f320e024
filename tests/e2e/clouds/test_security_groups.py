"""On Exoscale, nodes reach each other only where their security groups allow it."""

import re
from contextlib import closing

import pytest
import yaml

from lab import workloads
from lab.exoscale.native_provider import NativeExoscale
from lab.findings import blockers, finding
from lab.harness import QUICK_ROLLOUT, assert_settled
from lab.paths import ROOT
from lab.process import Run
from lab.pulumi import Stack, changes

pytestmark = pytest.mark.slow


@pytest.fixture
def sks(lab):
    cluster = lab.add_cluster()
    cluster.default_security_group = None
    return cluster


def group_for_nodes(lab, name):
    group = lab.cloud.add_security_group(name)
    group.admit_nodes_of(group)
    return group


def test_the_readmes_program_makes_a_pool_and_upgrades_it(lab, sks, cluster):
    readme = (ROOT / "README.md").read_text()
    program, typed = re.search(r"```yaml\n(.*?)```.*?```sh\n(.*?)```", readme, re.DOTALL).groups()
    project = lab.project(yaml.safe_load(program))
    ids = {"CLUSTER_ID": sks.id, "SECURITY_GROUP_ID": group_for_nodes(lab, "nodes").id}
    env = project.env | ids | {"PULUMI_SKIP_CONFIRMATIONS": "true"}
    lab.watch(Run(["bash", "-ec", typed], project.directory, env)).wait(ok=True)
    stack = Stack(project, "dev")
    stack.edit(rollout=QUICK_ROLLOUT)
    cluster.deploy(*workloads.small())

    lab.upgrade(sks, "1.34")
    stack.edit(version="v1.34")
    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    assert assert_settled(sks).version == "1.34.3"


def test_the_whole_program_makes_a_cluster_that_serves_and_upgrades_it(lab):
    stack = lab.example("exoscale-cluster-yaml").stack("dev")
    stack.edit(rollout=QUICK_ROLLOUT)
    with closing(NativeExoscale(lab)) as native:
        stack.env |= native.environment()
        assert "warning" not in stack.preview().output, "the vendor's SDK has every type and input"
        assert "no-security-group" not in stack.up().output
        (sks,) = lab.cloud.clusters
        sks.kubernetes.deploy(*workloads.small())

        stack.configure(kubeVersion="1.34.3")
        with sks.kubernetes.witness() as seen:
            stack.up()

        stack.edit("podTraffic", sourceGroup="typo")
        assert "sourceGroup" in stack.preview(ok=None).output, "the SDK's inputs are what is checked"
    seen.assert_no_failed_request()
    assert assert_settled(sks).version == "1.34.3"


def test_a_pool_with_no_group_is_warned_of_and_its_nodes_cannot_talk(lab, sks, cluster):
    stack = lab.example().stack("dev", clusterId=sks.id, size=2)

    assert "it has no security group" in finding(stack.preview().output, "pool workers", "no-security-group")
    stack.configure(securityGroupIds=[lab.cloud.add_security_group("closed").id])
    assert "admits UDP 4789" in finding(stack.preview().output, "pool workers", "no-security-group")

    stack.up()
    cluster.deploy(*workloads.small())
    with cluster.witness() as seen:
        pass
    assert "cannot reach" in seen.failures[0].cause


def test_old_and_new_machines_must_be_able_to_talk(lab, sks, cluster):
    old, new = group_for_nodes(lab, "old"), group_for_nodes(lab, "new")
    stack = lab.stack(sks, exoscale={"securityGroupIds": [old.id]})
    stack.up()
    cluster.deploy(*workloads.small())
    stack.edit(exoscale={"securityGroupIds": [new.id]})
    old.admit_nodes_of(new)  # one way is not enough

    with lab.no_writes():
        assert old.id in finding(blockers(stack.up(ok=False).output), "pool workers", "nodes-cannot-talk")

    new.admit_nodes_of(old)
    with cluster.witness() as seen:
        stack.up()
    seen.assert_no_failed_request()
    assert assert_settled(sks).settings["security-groups"] == [{"id": new.id}]


@pytest.mark.parametrize("forbidden", [set(), {"get-security-group"}])
def test_an_adopted_pool_does_not_lose_its_group(lab, sks, forbidden):
    lab.cloud.account.forbidden = forbidden
    group = group_for_nodes(lab, "nodes")
    native = lab.cloud.add_pool(sks, "workers", 2, fields={"security-groups": [{"id": group.id}]})
    stack = lab.stack(sks, adopt=native.id)
    stack.up()
    assert not changes(stack.up())

    stack.edit(exoscale={"securityGroupIds": []})

    assert finding(blockers(stack.up(ok=False).output), "pool workers", "nodes-cannot-talk")
    assert sks.pools == [native]


def test_a_new_group_is_only_warned_of_where_the_old_nodes_could_not_talk_either(lab, sks):
    stack = lab.stack(sks, exoscale={"securityGroupIds": [lab.cloud.add_security_group("closed").id]})
    stack.up()

    stack.edit(exoscale={"securityGroupIds": [group_for_nodes(lab, "new").id]})

    assert finding(stack.preview().output, "pool workers", "nodes-may-not-talk")
