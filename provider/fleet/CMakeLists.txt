add_layer(fleet snp_rollout snp_kube)
