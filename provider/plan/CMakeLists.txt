add_layer(plan snp_model)
# A large cluster's preflight places every pod.
if(NOT SANITIZE)
  file(GLOB scheduling scheduling/*.cpp)
  set_source_files_properties(${scheduling} PROPERTIES COMPILE_OPTIONS -O2)
endif()
