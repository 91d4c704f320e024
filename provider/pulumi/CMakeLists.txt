find_package(Protobuf REQUIRED)

# Messages only: plugin/rpc.cpp serves bytes, so gRPC's generated code is not needed.
set(proto ${PROJECT_SOURCE_DIR}/schema/pulumi.proto)
add_custom_command(
  OUTPUT pulumi.pb.cc pulumi.pb.h
  COMMAND protobuf::protoc --cpp_out=. -I${PROJECT_SOURCE_DIR}/schema -I${Protobuf_INCLUDE_DIR} ${proto}
  DEPENDS ${proto})
add_library(pulumi_messages STATIC pulumi.pb.cc)
target_include_directories(pulumi_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pulumi_messages PUBLIC linked_protobuf)

add_layer(pulumi snp_resource snp_plugin pulumi_messages)
