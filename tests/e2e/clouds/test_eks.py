"""What is particular to EKS. test_cloud_contract.py has the rest."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import boto3
import pytest
from botocore.exceptions import ClientError

from lab import storage, terraform, workloads
from lab.cluster import Cluster
from lab.commands import command, cordoned
from lab.eks.api import ACCOUNT, OTHER_ACCOUNT, WEB_IDENTITY, Aws
from lab.eks.groups import CLUSTER, LAUNCH_TEMPLATE, SUBNETS, Group
from lab.eks.identity import REGION
from lab.eks.instance_metadata import InstanceMetadata
from lab.faults import Match
from lab.findings import finding
from lab.harness import QUICK_ROLLOUT, Lab
from lab.loop import wait_until
from lab.pulumi import STOP_PODS, Stack, changes

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(lab: Lab) -> Cluster:
    return lab.add_kubernetes()


@pytest.fixture
def aws(cluster: Cluster) -> Iterator[Aws]:
    with closing(Aws(cluster)) as aws:
        yield aws
    assert not aws.violations + aws.tasks.crashes


@pytest.fixture
def stack(lab: Lab, aws: Aws) -> Stack:
    config: dict[str, Any] = {"nodeRoleArn": aws.groups.node_role, "subnetIds": list(SUBNETS)}
    stack = lab.example("eks-yaml").stack("dev", clusterName=CLUSTER, size=2, **config)
    stack.env = aws.environment()
    stack.edit(rollout=QUICK_ROLLOUT)
    return stack


def only_group(aws: Aws, cluster: Cluster) -> Group:
    (group,) = aws.groups.all
    assert group.record.status == "ACTIVE"
    assert "safenodepool/stage" not in group.record.tags
    assert not cluster.leftovers()
    return group


def test_the_stand_in_serves_boto3_and_refuses_what_the_model_does(aws: Aws) -> None:
    def client(service: str, secret: str = aws.key.secret) -> Any:
        keys = {"aws_access_key_id": aws.key.id, "aws_secret_access_key": secret}
        return boto3.client(service, REGION, endpoint_url=aws.url(service), **keys)

    eks = client("eks")
    scaling = {"minSize": 0, "desiredSize": 0, "maxSize": 1}
    fields = {"nodeRole": aws.groups.node_role, "subnets": list(SUBNETS), "scalingConfig": scaling}
    created = eks.create_nodegroup(clusterName=CLUSTER, nodegroupName="a", **fields)["nodegroup"]
    name = created["resources"]["autoScalingGroups"][0]["name"]

    found = client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[name])
    assert [group["AutoScalingGroupName"] for group in found["AutoScalingGroups"]] == [name]
    (type_,) = client("ec2").describe_instance_types(InstanceTypes=["m6i.large"])["InstanceTypes"]
    assert (type_["VCpuInfo"]["DefaultVCpus"], type_["MemoryInfo"]["SizeInMiB"]) == (2, 8192)
    assert type_["ProcessorInfo"]["SupportedArchitectures"] == ["x86_64"]
    (subnet,) = client("ec2").describe_subnets(SubnetIds=["subnet-0b"])["Subnets"]
    assert subnet["AvailabilityZone"] == SUBNETS["subnet-0b"]
    assert client("sts").get_caller_identity()["Account"] == ACCOUNT
    with pytest.raises(ClientError, match="InvalidSignature"):
        client("eks", "wrong").list_nodegroups(clusterName=CLUSTER)
    with pytest.raises(ClientError, match="'CHEAP' is no CapacityTypes"):
        eks.create_nodegroup(clusterName=CLUSTER, nodegroupName="b", capacityType="CHEAP", **fields)
    aws.violations.pop()


def test_fields_reach_one_group_despite_a_lost_reply_and_live_ones_change_in_place(
    stack: Stack, aws: Aws, cluster: Cluster
) -> None:
    machines = {"instanceTypes": ["m6i.xlarge", "m6i.large"], "capacityType": "SPOT", "diskSize": 80}
    machines |= {"amiType": "BOTTLEROCKET_x86_64", "releaseVersion": "1.40.0-abc"}
    live = {"tags": {"cost/centre": "7", "old": ""}, "updateConfig": {"maxUnavailablePercentage": 25}}
    live |= {"nodeRepairConfig": {"enabled": True}}
    access = {"remoteAccess": {"ec2SshKey": "ops", "sourceSecurityGroupIds": ["sg-1"]}}
    taint = {"key": "tier", "value": "web", "effect": "NoSchedule"}
    stack.edit(maxSize=5, labels={"role": "web"}, taints=[taint], eks=machines | live | access)
    aws.faults.lose_reply(Match("POST", "/node-groups$"))

    stack.up()

    group = only_group(aws, cluster)
    view, nodes = group.view(), group.nodes
    first, second = (call.json for call in aws.faults.writes() if call.path.endswith("/node-groups"))
    assert first == second
    assert view.items() >= (machines | {"updateConfig": {"maxUnavailablePercentage": 25}}).items()
    assert view["remoteAccess"] == {"ec2SshKey": "ops", "sourceSecurityGroups": ["sg-1"]}
    assert view["scalingConfig"] == {"minSize": 2, "desiredSize": 2, "maxSize": 5}
    assert view["labels"] == {"role": "web", "safenodepool/pool": "workers"}
    assert all(taint in node["spec"]["taints"] for node in cluster.live_nodes())
    assert stack.outputs()["nodeGroupArn"] == view["nodegroupArn"]
    assert stack.outputs()["autoScalingGroupName"] == group.scaling_group

    group.record.tags["stamped"] = "by a policy"
    stack.refresh()
    assert not changes(stack.up())

    dropped = {"updateConfig": None, "nodeRepairConfig": None, "releaseVersion": None}
    stack.edit(maxSize=8, eks={"tags": {"cost/centre": "9", "old": None}, **dropped})
    stack.up()

    assert only_group(aws, cluster) is group and group.nodes == nodes
    view = group.view()
    users = {key: value for key, value in view["tags"].items() if not key.startswith("safenodepool/")}
    assert users == {"cost/centre": "9", "stamped": "by a policy"}
    assert view["scalingConfig"] == {"minSize": 2, "desiredSize": 2, "maxSize": 8}
    assert (view["updateConfig"], view["nodeRepairConfig"]) == ({"maxUnavailable": 1}, {"enabled": False})


def test_an_upgrade_with_a_launch_template_outlasts_its_assumed_roles(
    lab: Lab, stack: Stack, aws: Aws, cluster: Cluster
) -> None:
    (lab.directory / "identity").write_text(WEB_IDENTITY)
    ci, deployer = (f"arn:aws:iam::{id_}:role/deploy" for id_ in (OTHER_ACCOUNT, ACCOUNT))
    identity = {"AWS_WEB_IDENTITY_TOKEN_FILE": str(lab.directory / "identity"), "AWS_ROLE_ARN": ci}
    stack.env = aws.endpoints() | identity
    stack.start("config", "set", "safenodepool:awsRoleArn", deployer).wait(ok=True)
    stack.edit(eks={"launchTemplate": {"name": LAUNCH_TEMPLATE["name"], "version": 1}})
    aws.forbidden = {"DescribeInstanceTypes", "DescribeSubnets"}
    stack.up()
    old = only_group(aws, cluster)
    cluster.deploy(*workloads.small())
    aws.groups.version = "1.34"
    stack.configure(version="v1.34")
    stack.edit(eks={"launchTemplate": {"version": 2}})

    def expire_sessions() -> None:
        for key in aws.keys.all:
            key.expires = 0

    cluster.faults.on(Match("PATCH", "/pods/"), expire_sessions)
    with cluster.witness() as seen:
        stack.up()

    seen.assert_no_failed_request()
    new = only_group(aws, cluster)
    assert new is not old
    assert new.record.launch_template == LAUNCH_TEMPLATE | {"version": "2"}
    assert stack.outputs()["kubeletVersion"].removeprefix("v") == "1.34.3"
    assert 401 in [call.status for call in cluster.faults.calls], "the cluster's token was renewed"
    assert {key.role for key in aws.keys.used} == {ci, deployer}
    assert not changes(stack.up())


def test_refusals_and_a_failed_group_name_their_cause_and_keep_the_old_one(
    stack: Stack, aws: Aws, cluster: Cluster
) -> None:
    stack.up()
    old = only_group(aws, cluster)
    writes = aws.faults.writes()

    stack.env = aws.environment(aws.keys.add(OTHER_ACCOUNT))
    assert f"this pool was made in {ACCOUNT}" in stack.refresh(ok=False).output
    assert stack.resources()
    stack.env = aws.environment()

    stack.configure(instanceType="m6i.lrage")
    old.target_groups = ["targetgroup/ingress"]
    output = stack.up(ok=False).output
    assert "InvalidInstanceType" in output and "targetgroup/ingress is bound" in output
    old.target_groups = []

    stack.configure(instanceType="m6i.large")
    stack.edit(rollout={"strategy": "rolling"})
    assert "EKS cannot remove one chosen machine" in stack.up(ok=False).output
    stack.edit(rollout={"strategy": None})
    assert aws.faults.writes() == writes

    aws.groups.next_failure = {"code": "InsufficientFreeAddresses", "message": "The subnet is full"}
    assert "InsufficientFreeAddresses: The subnet is full" in stack.up(ok=False).output
    assert only_group(aws, cluster) is old


def test_tofu_creates_replaces_and_destroys_a_node_group(lab: Lab, aws: Aws, cluster: Cluster) -> None:
    module = terraform.Module(lab)
    module.env |= aws.environment()
    block = {"node_role_arn": aws.groups.node_role, "subnet_ids": list(SUBNETS)}
    block |= {"region": REGION, "cluster_name": CLUSTER}
    module.edit(name="workers", size=2, eks=block, rollout=terraform.QUICK_ROLLOUT)
    module.apply()
    old = only_group(aws, cluster)
    cluster.deploy(*workloads.small())
    module.edit(eks={"instance_types": ["m6i.large"]})

    with cluster.witness() as seen:
        module.apply()

    seen.assert_no_failed_request()
    new = only_group(aws, cluster)
    assert new is not old
    assert module.attributes()["node_group_arn"] == new.record.arn
    module.assert_no_change()
    module.env |= STOP_PODS
    module.destroy()
    assert aws.groups.all == []


def test_credentials_come_from_instance_metadata_on_loopback(
    stack: Stack, aws: Aws, cluster: Cluster
) -> None:
    session = aws.keys.start_session(f"arn:aws:iam::{ACCOUNT}:role/runner")
    with closing(InstanceMetadata(session, aws.tasks)) as metadata:
        stack.env = aws.endpoints() | metadata.environment()
        said = stack.up().output

    assert only_group(aws, cluster)
    assert {key.id for key in aws.keys.used} == {session.id}
    assert session.secret not in said + str(stack.state())


def test_the_image_suits_the_instance_type(stack: Stack, aws: Aws, cluster: Cluster) -> None:
    for type_, image in ("m7g.large", "AL2023_ARM_64_STANDARD"), ("g5.xlarge", "AL2023_x86_64_NVIDIA"):
        stack.configure(instanceType=type_, size=1)
        stack.up()
        assert only_group(aws, cluster).record.ami_type == image
        assert not changes(stack.up("--refresh"))

    stack.edit(eks={"amiType": "AL2023_ARM_64_STANDARD"})
    assert "another processor" in finding(stack.preview(ok=False).output, "pool workers", "image-mismatch")
    stack.edit(eks={"amiType": None, "releaseVersion": "1.32.3-20250101"})
    assert "1.33" in finding(stack.preview(ok=False).output, "pool workers", "image-mismatch")


def test_new_nodes_have_their_own_types_pod_limit(stack: Stack, aws: Aws, cluster: Cluster) -> None:
    stack.up()
    cluster.deploy(workloads.deployment("many", 24, cpu="10m", memory="16Mi"))

    stack.configure(instanceType="t3.small")  # 2 nodes of 11 pods
    assert "[no-room]" in stack.preview(ok=False).output
    stack.configure(instanceType="m6i.xlarge", size=1)  # 1 node of 58, where an old one takes 17
    assert "[no-room]" not in stack.preview().output


def test_the_zone_of_a_lone_new_node_is_not_guessed(stack: Stack, aws: Aws, cluster: Cluster) -> None:
    stack.up()
    disk = storage.disk("data", ("topology.kubernetes.io/zone", SUBNETS["subnet-0a"]))
    cluster.deploy(*disk, workloads.stateful_set("db", pod_spec=storage.mounting("data")))

    stack.configure(instanceType="m6i.large")
    stack.edit(rollout={"overrides": [{"workload": "db", "allowGap": True}]})
    assert "zone-unknown" not in stack.preview().output
    stack.configure(size=1)
    assert SUBNETS["subnet-0a"] in finding(stack.preview().output, "db", "zone-unknown")


def test_a_resize_ends_no_machine_that_the_autoscaler_has_added(stack, aws, cluster):
    stack.edit(maxSize=6)
    stack.up()
    group = only_group(aws, cluster)
    aws.groups.autoscale(group, 5)
    nodes = group.nodes
    cluster.wait_for_nodes(nodes)

    stack.configure(size=3)
    stack.up()

    assert group.nodes == nodes


def test_the_preview_names_what_eks_would_refuse_or_leave_without_a_driver(stack, aws, cluster):
    stack.edit(name="w" * 63)
    stack.configure(size=1)
    stack.up()
    stack.edit(eks={"amiType": "AL2023_x86_64_STANDARD"})
    stack.configure(instanceType="g5.xlarge", subnetIds=["subnet-0f"])

    output = stack.preview(ok=False).output

    for code in "name-too-long", "subnet-unknown", "no-gpu-driver":
        assert f"[{code}]" in output


def hold_with_autoscaler(stack: Stack, aws: Aws, cluster: Cluster) -> tuple[Group, Group]:
    """The old group, which an autoscaler has grown to three nodes, and the new one."""
    stack.configure(size=1)
    stack.edit(maxSize=5)
    stack.up()
    old = only_group(aws, cluster)
    autoscale(aws, cluster, old, 3)
    oldest = {"key": "kubernetes.io/hostname", "operator": "In", "values": [old.machines[0].name]}
    preference = [{"weight": 100, "preference": {"matchExpressions": [oldest]}}]
    on_oldest = {
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preference}}
    }
    cluster.deploy(workloads.deployment("web", 3, one_per_node=True), workloads.service("web"))
    cluster.deploy(workloads.deployment("single", pod_spec=on_oldest))
    assert list(cluster.placement("single").values()) == oldest["values"]
    stack.edit(triggers={"image": "2"}, rollout={"hold": "beforeRemoval"})
    stack.up()
    return old, aws.groups.all[-1]


def autoscale(aws: Aws, cluster: Cluster, group: Group, size: int) -> None:
    aws.groups.autoscale(group, size)
    wait_until(lambda: len(group.nodes) == size, "the group's machines")
    wait_until(lambda: len(cluster.live_nodes()) == sum(len(g.nodes) for g in aws.groups.all), "their nodes")


@pytest.mark.parametrize("way", ["promote", "old config"])
def test_a_held_rollout_ends_on_its_own_groups_whatever_an_autoscaler_has_done(lab, stack, aws, cluster, way):
    old, tested = hold_with_autoscaler(stack, aws, cluster)
    assert len(tested.nodes) == 3
    autoscale(aws, cluster, tested, 4)
    autoscale(aws, cluster, old, 1)

    with cluster.witness() as seen:
        if way == "promote":
            command(lab, cluster, "promote")
        else:
            stack.edit(triggers=None)
        stack.up()

    seen.assert_no_failed_request()
    assert only_group(aws, cluster) is (tested if way == "promote" else old)
    assert len(aws.groups.all[0].nodes) == 4
    assert seen.most_machines <= 8


def test_a_workload_whose_old_node_was_scaled_away_still_rolls_the_change_back(lab, stack, aws, cluster):
    old, _ = hold_with_autoscaler(stack, aws, cluster)
    autoscale(aws, cluster, old, 2)
    cluster.pods.set_ready(*cluster.placement("single"), False)
    stack.edit(rollout={"readyTimeout": "20s"})
    command(lab, cluster, "promote")

    assert "Rolled back" in stack.up(ok=False).output

    assert only_group(aws, cluster) is old
    assert len(old.nodes) == 3


def test_an_abort_with_another_accounts_credentials_is_refused(lab, stack, aws, cluster):
    stack.up()
    cluster.deploy(*workloads.small())
    stack.edit(triggers={"image": "2"}, rollout={"hold": "beforeRemoval"})
    stack.up()
    writes, closed = aws.faults.writes(), cordoned(cluster)
    words = "abort", "--kubeconfig", str(cluster.plane.kubeconfig_path)

    with lab.no_writes():
        refusal = lab.command(*words, env=aws.environment(aws.keys.add(OTHER_ACCOUNT))).wait(ok=False).output

    assert f"the pool was made in account:{ACCOUNT}" in refusal
    assert (aws.faults.writes(), cordoned(cluster)) == (writes, closed)
    lab.command(*words, env=aws.environment()).wait(ok=True)
    only_group(aws, cluster)
