find_package(yaml-cpp REQUIRED)
# The target got its namespace in yaml-cpp 0.8.
if(TARGET yaml-cpp::yaml-cpp)
  add_layer(kube snp_model snp_net yaml-cpp::yaml-cpp)
else()
  add_layer(kube snp_model snp_net yaml-cpp)
endif()
