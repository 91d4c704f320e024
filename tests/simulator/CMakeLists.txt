# A model of a cluster and a cloud, with a witness. docs/testing.md describes it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "_test.cpp$")
add_library(simulator STATIC EXCLUDE_FROM_ALL ${sources})
target_include_directories(simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(simulator PUBLIC snp_rollout)
reuse_precompiled(simulator)
target_link_libraries(test_rollout PRIVATE simulator)

# The other tests are not optimised. In one program with them, the seeds would run their slow copy of each template.
add_executable(test_seeds EXCLUDE_FROM_ALL seeds_test.cpp $<TARGET_OBJECTS:doctest_main>)
target_link_libraries(test_seeds PRIVATE simulator)
set_target_properties(test_seeds PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
reuse_precompiled(test_seeds)
add_dependencies(unit_tests test_seeds)
add_test(NAME seeds COMMAND test_seeds)
