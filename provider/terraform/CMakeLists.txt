find_package(Protobuf REQUIRED)

set(proto ${PROJECT_SOURCE_DIR}/schema/terraform.proto)
add_custom_command(
  OUTPUT terraform.pb.cc terraform.pb.h
  COMMAND protobuf::protoc --cpp_out=. -I${PROJECT_SOURCE_DIR}/schema ${proto}
  DEPENDS ${proto})
add_library(terraform_messages STATIC terraform.pb.cc)
target_include_directories(terraform_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(terraform_messages PUBLIC linked_protobuf)

add_layer(terraform snp_resource snp_plugin terraform_messages OpenSSL::Crypto)
