#pragma once

#include <string>

namespace snp {

// This build's version, such as "0.2.0".
std::string releaseVersion();

}  // namespace snp
