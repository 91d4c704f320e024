add_layer(resource snp_fleet snp_rollout snp_cloud snp_kube snp_net)

set(merger ${PROJECT_SOURCE_DIR}/scripts/schema.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${merger} ${PROJECT_SOURCE_DIR}/schema/schema.json ${CLOUD_SCHEMAS})
execute_process(COMMAND python3 ${merger} OUTPUT_VARIABLE SCHEMA_TEXT COMMAND_ERROR_IS_FATAL ANY)
set(REPOSITORY "" CACHE STRING "The web address of the repository whose releases hold the archives")
if(REPOSITORY)
  if(NOT REPOSITORY MATCHES "^https?://[-A-Za-z0-9._:/]+$")
    message(FATAL_ERROR "REPOSITORY must be a web address, such as https://example.com/acme/safenodepool")
  endif()
  string(REGEX REPLACE "(\\.git/*|/+)$" "" repository "${REPOSITORY}")
  string(JSON SCHEMA_TEXT SET "${SCHEMA_TEXT}" repository "\"${repository}\"")
  # Pulumi fills in the version.
  string(JSON SCHEMA_TEXT SET "${SCHEMA_TEXT}" pluginDownloadURL "\"${repository}/releases/download/v\${VERSION}\"")
endif()
configure_file(schema_text.cpp.in schema_text.cpp @ONLY)
target_sources(snp_resource PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/schema_text.cpp)
