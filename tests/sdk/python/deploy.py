"""Previews and deploys one pool with the Python SDK. Usage: deploy.py CLUSTER_ID VERSION"""

import sys

import pulumi
import pulumi_safenodepool as safenodepool
from pulumi import automation

cluster_id, version = sys.argv[1:]


def program() -> None:
    workers = safenodepool.SafeNodePool(
        "workers",
        size=2,
        version=version,
        exoscale={"zone": "ch-gva-2", "cluster_id": cluster_id, "instance_type": "standard.medium"},
        rollout={"soak": "1s", "max_surge": 2, "on_failure": safenodepool.OnFailure.PAUSE},
    )
    pulumi.export("poolId", workers.pool_id)


stack = automation.create_or_select_stack("dev", "sdk", program)
stack.preview(on_output=print)
print("deployed", stack.up(on_output=print).outputs["poolId"].value)
