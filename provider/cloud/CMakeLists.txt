# toml++ is used as a header, in one file.
find_path(TOML_HEADERS toml++/toml.h REQUIRED)
add_layer(cloud snp_plan snp_net snp_kube linked_pugixml)
target_include_directories(snp_cloud SYSTEM PRIVATE ${TOML_HEADERS})
