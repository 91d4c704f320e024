stage         = "prod"
kube_version  = "1.32.4"
size          = 8
instance_type = "standard.extra-large"
