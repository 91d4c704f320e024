stage         = "qa"
kube_version  = "1.32.9"
size          = 3
instance_type = "standard.large"
