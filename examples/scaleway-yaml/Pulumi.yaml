name: workers
runtime: yaml
description: A Kapsule pool that is replaced with no failed request

config:
  clusterId: # pulumi config set clusterId fr-par/<the cluster's id>
    type: string
  version: # write v1.30, since YAML reads a bare 1.30 as the number 1.3
    type: string
  size:
    type: integer
  instanceType:
    type: string

resources:
  workers:
    type: safenodepool:index:SafeNodePool
    properties:
      size: ${size}
      version: ${version}
      scaleway:
        clusterId: ${clusterId}
        instanceType: ${instanceType}

outputs:
  nodes: ${workers.nodes}
  kubeletVersion: ${workers.kubeletVersion}
