"""EKS managed node groups, for the contract suite."""

from lab.backends.contract import Backend, PoolView
from lab.cluster import Cluster
from lab.eks.api import Aws
from lab.eks.groups import CLUSTER, SUBNETS
from lab.eks.identity import REGION
from lab.faults import Call
from lab.harness import Lab
from lab.loop import Json, wait_until


class Adapter(Backend):
    example = "eks-yaml"
    shrinks_in_place = False

    def __init__(self, lab: Lab, cluster: Cluster) -> None:
        self.aws = Aws(cluster)

    def environment(self) -> dict[str, str]:
        return self.aws.environment()

    def config(self) -> Json:
        network = {"nodeRoleArn": self.aws.groups.node_role, "subnetIds": list(SUBNETS)}
        return {"region": REGION, "clusterName": CLUSTER, "instanceType": "t3.medium", **network}

    def other_machines(self, turn: int) -> Json:
        return {"instanceType": ("m6i.large", "m6i.xlarge", "m6i.2xlarge")[turn]}

    def pools(self) -> list[PoolView]:
        groups = self.aws.groups.all
        return [PoolView(f"{CLUSTER}:{g.name}", g.nodes, g.record.status == "ACTIVE") for g in groups]

    def add_native_pool(self, name: str, size: int) -> str:
        self.aws.groups.create_nodegroup(
            cluster_name=CLUSTER,
            nodegroup_name=name,
            node_role=self.aws.groups.node_role,
            subnets=list(SUBNETS),
            scaling_config={"minSize": 1, "desiredSize": size, "maxSize": size + 1},
        )
        wait_until(lambda: len(self.aws.groups.all[-1].machines) == size, "the node group's machines")
        return f"{CLUSTER}:{name}@{REGION}"

    def writes(self) -> list[Call]:
        return self.aws.faults.writes()

    def problems(self) -> list[str]:
        return self.aws.violations + self.aws.tasks.crashes

    def close(self) -> None:
        self.aws.close()
