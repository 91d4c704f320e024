add_layer(base linked_fmt linked_abseil OpenSSL::Crypto Threads::Threads)
set_source_files_properties(release.cpp PROPERTIES COMPILE_DEFINITIONS RELEASE_VERSION="${PROJECT_VERSION}")
