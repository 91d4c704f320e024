add_layer(kube snp_model snp_net linked_yaml)
