name: workers
runtime: yaml
description: An EKS managed node group that is replaced with no failed request

config:
  clusterName: # pulumi config set clusterName <the name of your EKS cluster>
    type: string
  nodeRoleArn: # pulumi config set nodeRoleArn <the ARN of the nodes' IAM role>
    type: string
  subnetIds: # pulumi config set --path 'subnetIds[0]' <a subnet's id>
    type: array
    items:
      type: string
  region:
    type: string
    default: eu-central-1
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
      eks:
        region: ${region}
        clusterName: ${clusterName}
        nodeRoleArn: ${nodeRoleArn}
        subnetIds: ${subnetIds}
        instanceTypes:
          - ${instanceType}

outputs:
  nodeGroupArn: ${workers.nodeGroupArn}
  nodes: ${workers.nodes}
  kubeletVersion: ${workers.kubeletVersion}
