config:
  workers:version: v1.32.9
  workers:size: 3
  workers:instanceType: standard.large
