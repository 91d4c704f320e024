import pulumi
import pulumi_safenodepool as safenodepool

config = pulumi.Config()

safenodepool.SafeNodePool(
    "workers",
    size=3,
    version="1.34",
    exoscale=safenodepool.ExoscaleArgs(
        zone="ch-gva-2",
        cluster_id=config.require("clusterId"),
        instance_type="standard.medium",
        security_group_ids=[config.require("securityGroupId")],
    ),
)
