variable "stage" {
  type = string
}

variable "cluster_id" {
  type = string
}

variable "security_group_ids" {
  description = "Nodes reach each other only through these, unless the cluster has a default security group."
  type        = list(string)
  default     = null
}

variable "zone" {
  type    = string
  default = "ch-gva-2"
}

variable "kube_version" {
  description = "In quotes: a bare 1.30 is the number 1.3."
  type        = string
}

variable "size" {
  type = number
}

variable "instance_type" {
  type = string
}

variable "soak" {
  description = "How long everything must stay healthy before the old machines go."
  type        = string
  default     = "1m"
}

variable "require_zero_downtime" {
  description = "False accepts the gaps that the plan names, such as a lone database's restart."
  type        = bool
  default     = true
}
