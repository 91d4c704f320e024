name: fleet
runtime: yaml
description: Three SKS clusters that take a new version in order, and not while any has drifted

config:
  clusterId: # pulumi config set clusterId <the id of this stack's SKS cluster>
    type: string
  securityGroupIds: # pulumi config set --path 'securityGroupIds[0]' <the group that your nodes share>
    type: array
    items:
      type: string
    default: [] # right only if the cluster has a default security group
  version: # write v1.30, since YAML reads a bare 1.30 as the number 1.3
    type: string
  size:
    type: integer
  instanceType:
    type: string
    default: standard.medium
  qaWait: # how long dev must have run a version before qa gets it
    type: string
    default: 1h
  requireZeroDowntime: # false accepts the gaps that the preview names, such as a lone database's restart
    type: boolean
    default: true

resources:
  gate:
    type: safenodepool:index:FleetGate
    properties:
      version: ${version}
      triggers:
        instanceType: ${instanceType}
      stage: ${pulumi.stack}
      stages:
        - name: dev
          exoscale: {zone: ch-gva-2, cluster: dev}
        - name: qa
          exoscale: {zone: ch-gva-2, cluster: qa}
          wait: ${qaWait}
        - name: prod
          exoscale: {zone: ch-gva-2, cluster: prod}
          approval: true

  # If this program also declares the cluster, give it ${gate.version} too.
  workers:
    type: safenodepool:index:SafeNodePool
    properties:
      size: ${size}
      version: ${gate.version}
      exoscale:
        zone: ch-gva-2
        clusterId: ${clusterId}
        instanceType: ${gate.triggers.instanceType}
        securityGroupIds: ${securityGroupIds}
      rollout:
        requireZeroDowntime: ${requireZeroDowntime}

outputs:
  kubeletVersion: ${workers.kubeletVersion}
