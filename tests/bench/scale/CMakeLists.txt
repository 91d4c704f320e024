add_executable(bench_scale EXCLUDE_FROM_ALL large_cloud.cpp large_cluster.cpp main.cpp)
target_include_directories(bench_scale PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(bench_scale PRIVATE snp_rollout)
set_target_properties(bench_scale PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
