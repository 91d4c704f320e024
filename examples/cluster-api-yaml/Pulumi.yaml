name: workers
runtime: yaml
description: A Cluster API MachineDeployment that is replaced with no failed request

# KUBECONFIG, or ~/.kube/config, leads to the management cluster.
config:
  namespace:
    type: string
    default: default
  clusterName: # pulumi config set clusterName <the name of your Cluster>
    type: string
  version: # write v1.30, since YAML reads a bare 1.30 as the number 1.3
    type: string
  size:
    type: integer
  machineTemplate: # to change the machines, create another template and name it here
    type: string
  machineTemplateKind: # your infrastructure provider's, such as AWSMachineTemplate
    type: string
    default: DevMachineTemplate

resources:
  workers:
    type: safenodepool:index:SafeNodePool
    properties:
      size: ${size}
      version: ${version}
      clusterApi:
        namespace: ${namespace}
        clusterName: ${clusterName}
        infrastructureRef:
          apiGroup: infrastructure.cluster.x-k8s.io
          kind: ${machineTemplateKind}
          name: ${machineTemplate}
        bootstrap:
          configRef:
            apiGroup: bootstrap.cluster.x-k8s.io
            kind: KubeadmConfigTemplate
            name: workers

outputs:
  machineDeployment: ${workers.poolName}
  nodes: ${workers.nodes}
