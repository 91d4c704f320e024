# A model of a cluster and a cloud, with a witness. docs/testing.md describes it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(simulator STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(simulator PUBLIC snp_rollout)
reuse_precompiled(simulator)
target_link_libraries(test_rollout PRIVATE simulator)
