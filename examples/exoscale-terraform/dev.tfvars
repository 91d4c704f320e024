stage         = "dev"
kube_version  = "1.33"
size          = 6
instance_type = "standard.medium"
