# An Exoscale SKS node pool that is replaced with no failed request. Each stage has its own state:
#
#   tofu workspace select -or-create dev
#   tofu apply -var-file=dev.tfvars -var cluster_id=<the id of your SKS cluster> \
#     -var 'security_group_ids=["<the group that your nodes share>"]'

terraform {
  required_providers {
    safenodepool = { source = "safenodepool/safenodepool" }
  }
}

resource "safenodepool_pool" "workers" {
  name    = "workers-${var.stage}"
  size    = var.size
  version = var.kube_version

  exoscale = {
    zone               = var.zone
    cluster_id         = var.cluster_id
    instance_type      = var.instance_type
    security_group_ids = var.security_group_ids
  }

  rollout = {
    soak                  = var.soak
    require_zero_downtime = var.require_zero_downtime
  }
}

output "pool_id" {
  value = safenodepool_pool.workers.pool_id
}

output "nodes" {
  value = safenodepool_pool.workers.nodes
}

output "kubelet_version" {
  value = safenodepool_pool.workers.kubelet_version
}
