add_layer(kube snp_addons snp_net linked_yaml)
find_path(RAPIDJSON_HEADERS rapidjson/reader.h REQUIRED)
target_include_directories(snp_kube SYSTEM PRIVATE ${RAPIDJSON_HEADERS})
# Most of a large cluster's preflight is spent in these files.
if(NOT SANITIZE)
  set_source_files_properties(slim_json.cpp decode_parts.cpp decode_pod.cpp kinds.cpp spec_pool.cpp PROPERTIES COMPILE_OPTIONS -O2)
  # It scans strings in aligned blocks of 16 bytes, so it may read past their end, which a sanitizer reports.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
    set_source_files_properties(slim_json.cpp PROPERTIES COMPILE_DEFINITIONS RAPIDJSON_SSE2)
  endif()
endif()
