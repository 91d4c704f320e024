config:
  workers:version: v1.33
  workers:size: 3
  workers:instanceType: PRO2-XXS
