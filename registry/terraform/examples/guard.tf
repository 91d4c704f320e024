# Pass the name from the native pool's resource, and give that resource create_before_destroy.
variable "native_pool_name" { type = string }

resource "safenodepool_guard" "workers" {
  kubeconfig = pathexpand("~/.kube/config")
  node_selector = {
    "cloud.google.com/gke-nodepool" = var.native_pool_name
  }
}
