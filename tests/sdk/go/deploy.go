// Previews and deploys one pool with the Go SDK. Usage: deploy CLUSTER_ID VERSION
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"safenodepool/sdk/safenodepool"
)

func program(ctx *pulumi.Context) error {
	workers, err := safenodepool.NewSafeNodePool(ctx, "workers", &safenodepool.SafeNodePoolArgs{
		Size:    pulumi.Int(2),
		Version: pulumi.String(os.Args[2]),
		Exoscale: safenodepool.ExoscaleArgs{
			Zone:         pulumi.String("ch-gva-2"),
			ClusterId:    pulumi.String(os.Args[1]),
			InstanceType: pulumi.String("standard.medium"),
		},
		Rollout: safenodepool.RolloutArgs{
			Soak:      pulumi.String("1s"),
			MaxSurge:  pulumi.Int(2),
			OnFailure: safenodepool.OnFailurePause,
		},
	})
	if err != nil {
		return err
	}
	ctx.Export("poolId", workers.PoolId)
	return nil
}

func main() {
	ctx := context.Background()
	stack, err := auto.UpsertStackInlineSource(ctx, "dev", "sdk", program)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := stack.Preview(ctx, optpreview.ProgressStreams(os.Stdout)); err != nil {
		log.Fatal(err)
	}
	result, err := stack.Up(ctx, optup.ProgressStreams(os.Stdout))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("deployed", result.Outputs["poolId"].Value)
}
