add_layer(addons snp_model)
