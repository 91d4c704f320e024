stage         = "dev"
kube_version  = "1.33"
size          = 6
instance_type = "standard.medium"

require_zero_downtime = false
