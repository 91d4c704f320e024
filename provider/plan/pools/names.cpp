#include "plan/pools/names.h"

#include <algorithm>

#include "base/crypto.h"

namespace snp {
namespace {

constexpr size_t suffixLength = 5;

}  // namespace

bool isNamedAfter(const std::string& poolName, const std::string& name) {
  return poolName == name ||
         (poolName.size() == name.size() + 1 + suffixLength && poolName.starts_with(name + "-") &&
          poolName.find_first_not_of("0123456789abcdef", name.size() + 1) == std::string::npos);
}

std::string freeName(const std::string& name, const std::vector<Pool>& pools, const std::string& seed) {
  std::string candidate = name;
  while (std::ranges::any_of(pools, [&](const Pool& pool) { return pool.name == candidate; })) {
    candidate = fmt::format("{}-{}", name, shortHash(seed + candidate).substr(0, suffixLength));
  }
  return candidate;
}

}  // namespace snp
