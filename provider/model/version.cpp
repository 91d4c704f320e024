#include "model/version.h"

#include <fmt/core.h>

#include <tuple>

#include "base/text.h"

namespace snp {

std::optional<Version> Version::parse(std::string_view text) {
  text = trim(text);
  if (text.starts_with('v') || text.starts_with('V')) text.remove_prefix(1);
  std::vector<int> numbers;
  for (const auto& part : split(text.substr(0, text.find_first_of("-+")), '.')) {
    const auto number = parseInteger(part);
    if (!number || *number > 9999) return std::nullopt;
    numbers.push_back(static_cast<int>(*number));
  }
  if (numbers.size() == 2) return Version{numbers[0], numbers[1], std::nullopt};
  if (numbers.size() == 3) return Version{numbers[0], numbers[1], numbers[2]};
  return std::nullopt;
}

bool Version::olderThan(const Version& other) const {
  return std::tuple(majorNumber, minorNumber, patch.value_or(0)) <
         std::tuple(other.majorNumber, other.minorNumber, other.patch.value_or(0));
}

std::string Version::text() const {
  return fmt::format("{}.{}{}", majorNumber, minorNumber, patch ? fmt::format(".{}", *patch) : "");
}

}  // namespace snp
