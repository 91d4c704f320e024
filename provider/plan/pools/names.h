#pragma once

#include <string>
#include <vector>

#include "model/pool.h"

namespace snp {

// How a second pool's name differs from the declared one.
enum class Suffix {
  dashed,   // workers-3fa9c
  compact,  // workers3fa, within 12 characters, or within 6 if the name is
};

// The name, or the name with our suffix.
bool isNamedAfter(const std::string& poolName, const std::string& name);
// The name, with a suffix if one of `pools` has it.
std::string freeName(const std::string& name, const std::vector<Pool>& pools, const std::string& seed,
                     Suffix suffix = Suffix::dashed);

}  // namespace snp
