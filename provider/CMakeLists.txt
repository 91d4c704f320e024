add_executable(pulumi-resource-safenodepool main.cpp)
target_link_libraries(pulumi-resource-safenodepool PRIVATE snp_pulumi)
set_target_properties(pulumi-resource-safenodepool PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
