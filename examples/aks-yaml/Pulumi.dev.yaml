config:
  workers:version: v1.33
  workers:size: 3
  workers:instanceType: Standard_D2s_v5
