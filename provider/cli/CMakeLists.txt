find_package(CLI11 REQUIRED)
add_layer(cli snp_resource CLI11::CLI11)
