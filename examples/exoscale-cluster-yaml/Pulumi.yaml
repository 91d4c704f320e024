name: platform
runtime: yaml
config:
  kubeVersion: {type: string} # all three numbers, such as 1.34.3: YAML turns 1.30 into 1.3
  size: {type: integer}
  instanceType: {type: string}
resources:
  cluster:
    type: exoscale:SksCluster
    properties:
      zone: ch-gva-2
      name: ${pulumi.stack}
      version: ${kubeVersion}
  workers:
    type: safenodepool:index:SafeNodePool
    properties:
      size: ${size}
      version: ${cluster.version}
      exoscale:
        zone: ch-gva-2
        clusterId: ${cluster.id}
        instanceType: ${instanceType}
        securityGroupIds: ["${nodes.id}"]
    options:
      dependsOn: ["${podTraffic}", "${kubelets}"]

  # Exoscale lets nothing into a machine unless a rule allows it.
  nodes:
    type: exoscale:SecurityGroup
    properties:
      name: ${pulumi.stack}-nodes
  podTraffic: # Calico's tunnel between nodes
    type: exoscale:SecurityGroupRule
    properties:
      securityGroupId: ${nodes.id}
      userSecurityGroupId: ${nodes.id}
      type: INGRESS
      protocol: UDP
      startPort: 4789
      endPort: 4789
  kubelets: # logs, exec and metrics
    type: exoscale:SecurityGroupRule
    properties:
      securityGroupId: ${nodes.id}
      userSecurityGroupId: ${nodes.id}
      type: INGRESS
      protocol: TCP
      startPort: 10250
      endPort: 10250
