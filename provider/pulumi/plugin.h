#pragma once

#include <string>
#include <vector>

namespace snp::pulumi {

// Serves as Pulumi's plugin until the engine is done or gone. Returns the exit code.
int runPlugin(const std::vector<std::string>& arguments);

}  // namespace snp::pulumi
