#pragma once

#include <string>
#include <vector>

namespace snp::cli {

// The `safenodepool` command. Returns its exit code.
int runCommand(const std::vector<std::string>& arguments);

}  // namespace snp::cli
