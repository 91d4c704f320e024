add_layer(resource snp_fleet snp_rollout snp_cloud snp_kube snp_net)

set(schema ${PROJECT_SOURCE_DIR}/schema/schema.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
file(READ ${schema} SCHEMA_TEXT)
configure_file(schema_text.cpp.in schema_text.cpp @ONLY)
target_sources(snp_resource PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/schema_text.cpp)
