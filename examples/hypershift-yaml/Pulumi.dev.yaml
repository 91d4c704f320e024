config:
  workers:size: 3
  workers:instanceType: m6i.large
