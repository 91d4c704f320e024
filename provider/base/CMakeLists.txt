add_layer(base fmt::fmt absl::time absl::strings OpenSSL::Crypto Threads::Threads)
set_source_files_properties(release.cpp PROPERTIES COMPILE_DEFINITIONS RELEASE_VERSION="${PROJECT_VERSION}")
