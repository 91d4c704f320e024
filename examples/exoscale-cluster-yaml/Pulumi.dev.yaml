config:
  platform:kubeVersion: 1.33.4 # `exo compute sks versions` lists those on offer
  platform:size: 2
  platform:instanceType: standard.medium
