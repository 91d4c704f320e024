name: workers
runtime: yaml
description: A GKE node pool that is replaced with no failed request

config:
  project: # pulumi config set project <the project's id>
    type: string
  location: # pulumi config set location <the cluster's region or zone>
    type: string
  cluster: # pulumi config set cluster <its name>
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
      gke:
        project: ${project}
        location: ${location}
        cluster: ${cluster}
        instanceType: ${instanceType}

outputs:
  nodes: ${workers.nodes}
  kubeletVersion: ${workers.kubeletVersion}
