name: workers
runtime: yaml
description: An Exoscale SKS node pool that is replaced with no failed request

config:
  clusterId: # pulumi config set clusterId <the id of your SKS cluster>
    type: string
  securityGroupIds: # pulumi config set --path 'securityGroupIds[0]' <the group that your nodes share>
    type: array
    items:
      type: string
    default: [] # right only if the cluster has a default security group
  zone:
    type: string
    default: ch-gva-2
  version: # write v1.30, since YAML reads a bare 1.30 as the number 1.3
    type: string
  size:
    type: integer
  instanceType:
    type: string
  soak: # how long everything must stay healthy before the old machines go
    type: string
    default: 1m
  steps: # shares of the old nodes to empty and soak first
    type: array
    items:
      type: string
    default: ["100%"]
  hold: # never, afterFirstStep or beforeRemoval
    type: string
    default: never
  requireZeroDowntime: # false accepts the gaps that the preview names, such as a lone database's restart
    type: boolean
    default: true

resources:
  workers:
    type: safenodepool:index:SafeNodePool
    properties:
      size: ${size}
      version: ${version}
      exoscale:
        zone: ${zone}
        clusterId: ${clusterId}
        instanceType: ${instanceType}
        securityGroupIds: ${securityGroupIds}
      rollout: # docs/steering.md adds checks, a window and notifications
        soak: ${soak}
        steps: ${steps}
        hold: ${hold}
        requireZeroDowntime: ${requireZeroDowntime}

outputs:
  poolId: ${workers.poolId}
  nodes: ${workers.nodes}
  kubeletVersion: ${workers.kubeletVersion}
