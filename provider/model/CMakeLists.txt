add_layer(model snp_base)
