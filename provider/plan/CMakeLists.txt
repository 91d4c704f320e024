add_layer(plan snp_addons)
# These go through every pod of a large cluster.
if(NOT SANITIZE)
  file(GLOB busiest *.cpp scheduling/*.cpp moving/index/*.cpp preflight/preflight.cpp preflight/room.cpp)
  set_source_files_properties(${busiest} PROPERTIES COMPILE_OPTIONS -O2)
endif()
