name: guarded
runtime: yaml
description: A native GKE node pool whose pods move before Pulumi deletes it

config:
  cluster: # projects/<project>/locations/<location>/clusters/<name>
    type: string
  kubeconfig: # its contents (set it with --secret), or a path
    type: string
  size:
    type: integer
    default: 3
  machineType:
    type: string
    default: e2-standard-2
  soak: # how long everything must stay healthy before the old pool goes
    type: string
    default: 1m

resources:
  workers:
    type: gcp:container:NodePool
    properties: # with no name, each pool gets its own, so the new one can be made first
      cluster: ${cluster}
      nodeCount: ${size}
      nodeConfig:
        machineType: ${machineType}
    options:
      replaceOnChanges: [nodeConfig]

  guard:
    type: safenodepool:index:NodePoolGuard
    properties:
      kubeconfig: ${kubeconfig}
      nodeSelector:
        cloud.google.com/gke-nodepool: ${workers.name}
      rollout:
        soak: ${soak}
