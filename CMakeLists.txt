cmake_minimum_required(VERSION 3.25)
project(safenodepool VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)
include(cmake/layers.cmake)

# Lowest first. Each folder builds its own library and its own unit tests.
foreach(layer base model addons plan net kube cloud rollout fleet resource plugin pulumi terraform cli)
  add_subdirectory(provider/${layer})
endforeach()
add_subdirectory(provider)
add_subdirectory(tests/simulator)
add_subdirectory(tests/fuzz)
add_subdirectory(tests/bench/scale)
