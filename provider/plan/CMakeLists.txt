add_layer(plan snp_model)
