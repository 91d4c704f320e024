add_executable(bench_scale EXCLUDE_FROM_ALL large_cloud.cpp large_cluster.cpp main.cpp)
target_link_libraries(bench_scale PRIVATE simulator)
set_target_properties(bench_scale PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
