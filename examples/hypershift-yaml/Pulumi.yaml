name: workers
runtime: yaml
description: A HyperShift NodePool on AWS that is replaced with no failed request

# KUBECONFIG, or ~/.kube/config, leads to the management cluster.
config:
  clusterName: # pulumi config set clusterName <the name of your HostedCluster>
    type: string
  releaseImage: # usually the HostedCluster's spec.release.image
    type: string
  subnetId:
    type: string
  instanceProfile: # `hypershift create cluster aws` names it <infra id>-worker
    type: string
    default: ""
  size:
    type: integer
  instanceType:
    type: string

resources:
  workers:
    type: safenodepool:index:SafeNodePool
    properties:
      size: ${size}
      hypershift:
        namespace: clusters
        clusterName: ${clusterName}
        release:
          image: ${releaseImage}
        platform:
          type: AWS
          aws:
            instanceType: ${instanceType}
            instanceProfile: ${instanceProfile}
            subnet:
              id: ${subnetId}

outputs:
  nodePool: ${workers.poolName}
  nodes: ${workers.nodes}
