name: example
runtime: yaml
config:
  clusterId: {type: string}
  securityGroupId: {type: string}
resources:
  workers:
    type: safenodepool:index:SafeNodePool
    properties:
      size: 3
      version: "1.34"
      exoscale:
        zone: ch-gva-2
        clusterId: ${clusterId}
        instanceType: standard.medium
        securityGroupIds: ["${securityGroupId}"]
    options:
      version: %version
      pluginDownloadURL: %download_url
