variable "cluster_id" { type = string }
variable "security_group_id" { type = string }

resource "safenodepool_pool" "workers" {
  name    = "workers"
  size    = 3
  version = "1.34" # raise it after the control plane's, and the nodes are replaced

  exoscale = {
    zone               = "ch-gva-2"
    cluster_id         = var.cluster_id
    instance_type      = "standard.medium"
    security_group_ids = [var.security_group_id]
  }
}
