find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)
add_layer(net snp_base CURL::libcurl nlohmann_json::nlohmann_json)
find_path(UTF8_HEADERS utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
target_include_directories(snp_net SYSTEM PRIVATE ${UTF8_HEADERS})
# Every field of every object that is listed goes through this file.
if(NOT SANITIZE)
  set_source_files_properties(json_view.cpp PROPERTIES COMPILE_OPTIONS -O2)
endif()
# In its header-only form, since Debian has no archive of it.
find_path(SPDLOG_HEADERS spdlog/logger.h REQUIRED)
target_include_directories(snp_net SYSTEM PRIVATE ${SPDLOG_HEADERS})
set_source_files_properties(debug_log.cpp PROPERTIES COMPILE_DEFINITIONS SPDLOG_FMT_EXTERNAL)
