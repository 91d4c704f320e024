#include "plan/pools/names.h"

#include <algorithm>

#include "base/crypto.h"

namespace snp {
namespace {

constexpr size_t suffixLength = 5;
constexpr int mostCompactNames = 32;

// It may cut the name short, so its suffix follows from the whole name, by which it is known again.
std::string compactName(const std::string& name, int number) {
  constexpr size_t hashLength = 3;
  const size_t longest = name.size() <= 6 ? 6 : 12;
  return name.substr(0, longest - hashLength) +
         shortHash(fmt::format("{} {}", name, number)).substr(0, hashLength);
}

}  // namespace

bool isNamedAfter(const std::string& poolName, const std::string& name) {
  const bool hasDashedSuffix =
      poolName.size() == name.size() + 1 + suffixLength && poolName.starts_with(name + "-") &&
      poolName.find_first_not_of("0123456789abcdef", name.size() + 1) == std::string::npos;
  if (poolName == name || hasDashedSuffix) return true;
  for (int number = 0; number < mostCompactNames; ++number) {
    if (poolName == compactName(name, number)) return true;
  }
  return false;
}

std::string freeName(const std::string& name, const std::vector<Pool>& pools, const std::string& seed,
                     Suffix suffix) {
  std::string candidate = name;
  for (int number = 0; std::ranges::count(pools, candidate, &Pool::name) > 0; ++number) {
    candidate = suffix == Suffix::compact
                    ? compactName(name, number)
                    : fmt::format("{}-{}", name, shortHash(seed + candidate).substr(0, suffixLength));
  }
  return candidate;
}

}  // namespace snp
