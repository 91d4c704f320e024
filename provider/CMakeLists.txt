add_executable(pulumi-resource-safenodepool main.cpp)
target_link_libraries(pulumi-resource-safenodepool PRIVATE snp_pulumi snp_terraform snp_cli)
set_target_properties(pulumi-resource-safenodepool PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
foreach(name safenodepool kubectl-safenodepool terraform-provider-safenodepool)
  add_custom_command(TARGET pulumi-resource-safenodepool POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink pulumi-resource-safenodepool ${PROJECT_BINARY_DIR}/bin/${name})
endforeach()
