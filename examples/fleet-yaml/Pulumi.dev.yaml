config:
  fleet:version: v1.33
  fleet:size: 1
  fleet:requireZeroDowntime: false
