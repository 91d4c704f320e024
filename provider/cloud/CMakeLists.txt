pkg_check_modules(TOML REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)
find_package(pugixml REQUIRED)
add_layer(cloud snp_model snp_net snp_kube PkgConfig::TOML pugixml::pugixml)
