package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
	"safenodepool/sdk/safenodepool"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		_, err := safenodepool.NewSafeNodePool(ctx, "workers", &safenodepool.SafeNodePoolArgs{
			Size:    pulumi.Int(3),
			Version: pulumi.String("1.34"),
			Exoscale: &safenodepool.ExoscaleArgs{
				Zone:             pulumi.String("ch-gva-2"),
				ClusterId:        pulumi.String(config.Require(ctx, "clusterId")),
				InstanceType:     pulumi.String("standard.medium"),
				SecurityGroupIds: pulumi.StringArray{pulumi.String(config.Require(ctx, "securityGroupId"))},
			},
		})
		return err
	})
}
