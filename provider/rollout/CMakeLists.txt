add_layer(rollout snp_cloud snp_kube snp_plan)
