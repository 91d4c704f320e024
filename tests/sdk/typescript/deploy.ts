// Previews and deploys one pool with the TypeScript SDK. Usage: node deploy.js CLUSTER_ID VERSION
import { LocalWorkspace } from "@pulumi/pulumi/automation";
import * as safenodepool from "@pulumi/safenodepool";

const [clusterId, version] = process.argv.slice(2);

async function program() {
  const workers = new safenodepool.SafeNodePool("workers", {
    size: 2,
    version,
    exoscale: { zone: "ch-gva-2", clusterId, instanceType: "standard.medium" },
    rollout: { soak: "1s", maxSurge: 2, onFailure: safenodepool.OnFailure.Pause },
  });
  return { poolId: workers.poolId };
}

async function main() {
  const stack = await LocalWorkspace.createOrSelectStack({ stackName: "dev", projectName: "sdk", program });
  await stack.preview({ onOutput: console.log });
  const { outputs } = await stack.up({ onOutput: console.log });
  console.log("deployed", outputs.poolId.value);
}

main();
