config:
  workers:version: v1.32.9
  workers:size: 3
  workers:instanceType: standard.large
  workers:steps: ["1"]
  workers:soak: 5m
