pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)

add_layer(plugin snp_net PkgConfig::GRPC)
