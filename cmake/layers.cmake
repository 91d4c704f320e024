enable_testing()
add_library(doctest_main OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/unit/main.cpp)
add_custom_target(unit_tests)

# add_layer(NAME libraries...) builds provider/NAME as the library snp_NAME,
# and tests/unit/NAME as the program test_NAME.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.cpp)
  add_library(snp_${name} STATIC ${sources})
  target_include_directories(snp_${name} PUBLIC ${PROJECT_SOURCE_DIR}/provider)
  target_link_libraries(snp_${name} PUBLIC ${ARGN})

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${name}/*.cpp)
  if(tests)
    add_executable(test_${name} EXCLUDE_FROM_ALL ${tests} $<TARGET_OBJECTS:doctest_main>)
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
    target_compile_definitions(test_${name} PRIVATE FIXTURES_DIR="${PROJECT_SOURCE_DIR}/tests/fixtures")
    target_link_libraries(test_${name} PRIVATE snp_${name})
    set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_dependencies(unit_tests test_${name})
    add_test(NAME ${name} COMMAND test_${name})
  endif()
endfunction()
