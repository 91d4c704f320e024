# Libraries are linked in wherever the system has an archive, so that a release runs without them and the
# tests run what is released. libcurl and OpenSSL stay dynamic, to get the system's security updates, unless
# STATIC_CURL is set.
set(STATIC_CURL "" CACHE FILEPATH "A libcurl.a from scripts/tools.sh. With it, the binary is self-contained")
if(STATIC_CURL)
  set(CURL_LIBRARY ${STATIC_CURL})
  set(OPENSSL_USE_STATIC_LIBS ON)
  add_link_options(-static)
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lnghttp2 -lcares -lssl -lcrypto -lz")
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(OpenSSL REQUIRED)

# add_linked_in(NAME modules...) makes the target linked_NAME from pkg-config modules.
function(add_linked_in name)
  pkg_check_modules(${name} REQUIRED ${ARGN})
  add_library(linked_${name} INTERFACE)
  target_include_directories(linked_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIRS})
  target_link_directories(linked_${name} INTERFACE ${${name}_STATIC_LIBRARY_DIRS})
  set(libraries)
  foreach(library IN LISTS ${name}_STATIC_LIBRARIES)
    if(NOT library MATCHES "^(ssl|crypto|atomic|dl|m|pthread|resolv|rt)$")
      find_library(${library}_archive lib${library}.a HINTS ${${name}_STATIC_LIBRARY_DIRS})
    endif()
    if(${library}_archive)
      list(APPEND libraries ${${library}_archive})
    else()
      list(APPEND libraries ${library})
    endif()
  endforeach()
  target_link_libraries(linked_${name} INTERFACE ${libraries})
endfunction()

add_linked_in(abseil absl_time absl_strings)
add_linked_in(fmt fmt)
add_linked_in(grpc grpc++)
add_linked_in(protobuf protobuf)
add_linked_in(pugixml pugixml)
add_linked_in(yaml yaml-cpp)

# Debian has no archive of fmt, and its header-only form would be compiled again in every file.
if(NOT fmt_archive)
  add_library(fmt_compiled STATIC ${PROJECT_SOURCE_DIR}/cmake/fmt_compiled.cpp)
  target_include_directories(fmt_compiled SYSTEM PRIVATE ${fmt_INCLUDE_DIRS})
  set_target_properties(linked_fmt PROPERTIES INTERFACE_LINK_LIBRARIES fmt_compiled)
endif()

if(APPLE)
  target_link_libraries(linked_abseil INTERFACE "-framework CoreFoundation")
else()
  add_link_options(LINKER:--as-needed LINKER:--gc-sections)
endif()
