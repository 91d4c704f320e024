"""The real terraform-provider-aws beside ours, against the EKS stand-in."""

from contextlib import closing

import pytest

from lab import terraform, workloads
from lab.eks.api import Aws
from lab.eks.groups import CLUSTER, SUBNETS
from lab.eks.identity import REGION

NATIVE = "aws_eks_node_group.workers"
GUARD = "safenodepool_guard.workers"


@pytest.mark.timeout(900)
def test_a_native_group_is_replaced_under_our_guard_and_handed_over(lab):
    cluster = lab.add_kubernetes()
    with closing(Aws(cluster)) as aws:
        module = terraform.Module(lab)
        module.use_vendors_provider("aws")
        module.env |= aws.environment()
        module.change({"provider": {"aws": {"region": REGION, "skip_metadata_api_check": True}}})
        shared = {"cluster_name": CLUSTER, "node_role_arn": aws.groups.node_role, "subnet_ids": list(SUBNETS)}
        module.edit(
            NATIVE,
            **shared,
            node_group_name_prefix="workers-",
            instance_types=["t3.medium"],
            scaling_config={"min_size": 2, "desired_size": 2, "max_size": 2},
            lifecycle={"create_before_destroy": True},
        )
        selector = {"eks.amazonaws.com/nodegroup": "${" + NATIVE + ".node_group_name}"}
        module.edit(
            GUARD, kubeconfig=cluster.kubeconfig(), node_selector=selector, rollout=terraform.QUICK_ROLLOUT
        )
        module.apply()
        (old,) = aws.groups.all
        cluster.deploy(*workloads.small())

        module.edit(NATIVE, instance_types=["m6i.large"])
        with cluster.witness() as seen:
            module.apply()

        seen.assert_no_failed_request()
        assert not seen.shortfall
        (new,) = aws.groups.all
        assert new is not old and set(cluster.placement().values()) <= set(new.nodes)

        nodes = new.nodes
        module.edit(GUARD, on_delete="force")  # only the guard is to go
        module.apply()
        module.change({"resource": {"aws_eks_node_group": None, "safenodepool_guard": None}})
        module.change({"removed": [{"from": NATIVE, "lifecycle": {"destroy": False}}]})
        eks = shared | {"region": REGION, "instance_types": ["m6i.large"]}
        module.edit(name=new.name, size=2, adopt=f"{CLUSTER}:{new.name}", eks=eks)
        with cluster.witness() as seen:
            module.apply()

        assert not seen.starts and aws.groups.all == [new] and new.nodes == nodes
        assert list(module.instances()) == [terraform.POOL]
        module.assert_no_change()
    assert not aws.violations + aws.tasks.crashes
