config:
  workers:version: v1.33
  workers:size: 6
  workers:instanceType: standard.medium
  workers:requireZeroDowntime: false
