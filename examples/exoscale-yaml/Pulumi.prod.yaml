config:
  workers:version: v1.32.4
  workers:size: 8
  workers:instanceType: standard.extra-large
  workers:steps: ["1", "25%", "50%"]
  workers:soak: 10m
  workers:hold: beforeRemoval
