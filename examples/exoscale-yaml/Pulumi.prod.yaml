config:
  workers:version: v1.32.4
  workers:size: 8
  workers:instanceType: standard.extra-large
