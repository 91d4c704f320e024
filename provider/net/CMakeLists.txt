find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)
add_layer(net snp_base CURL::libcurl nlohmann_json::nlohmann_json)
