import * as pulumi from "@pulumi/pulumi";
import * as safenodepool from "@pulumi/safenodepool";

const config = new pulumi.Config();

new safenodepool.SafeNodePool("workers", {
  size: 3,
  version: "1.34",
  exoscale: {
    zone: "ch-gva-2",
    clusterId: config.require("clusterId"),
    instanceType: "standard.medium",
    securityGroupIds: [config.require("securityGroupId")],
  },
});
