add_layer(plugin snp_net linked_grpc)
