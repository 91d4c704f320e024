#pragma once

#include <string>
#include <vector>

#include "model/pool.h"

namespace snp {

// The name, or the name with our suffix.
bool isNamedAfter(const std::string& poolName, const std::string& name);
// The name, with a suffix if one of `pools` has it.
std::string freeName(const std::string& name, const std::vector<Pool>& pools, const std::string& seed);

}  // namespace snp
