config:
  fleet:version: v1.33
  fleet:size: 3
