#pragma once

#include <string>
#include <vector>

namespace snp::terraform {

// The whole life of `terraform-provider-safenodepool`. Returns its exit code.
int runPlugin(const std::vector<std::string>& arguments);

}  // namespace snp::terraform
