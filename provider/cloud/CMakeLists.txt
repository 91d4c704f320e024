# toml++ is used as a header, in one file.
find_path(TOML_HEADERS toml++/toml.h REQUIRED)
add_layer(cloud snp_plan snp_net snp_kube linked_pugixml)
target_include_directories(snp_cloud SYSTEM PRIVATE ${TOML_HEADERS})

# A folder with a schema.json is a back end.
file(GLOB cloud_schemas CONFIGURE_DEPENDS */schema.json)
set(CLOUD_SCHEMAS ${cloud_schemas} PARENT_SCOPE)
foreach(schema IN LISTS cloud_schemas)
  cmake_path(GET schema PARENT_PATH folder)
  cmake_path(GET folder FILENAME cloud)
  string(APPEND CLOUD_INCLUDES "#include \"cloud/${cloud}/backend.h\"\n")
  string(APPEND CLOUD_BACKENDS "&${cloud}::backend(), ")
endforeach()
configure_file(backends.cpp.in backends.cpp @ONLY)
target_sources(snp_cloud PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/backends.cpp)
