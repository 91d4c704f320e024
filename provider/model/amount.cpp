#include "model/amount.h"

#include <algorithm>
#include <limits>

#include "base/text.h"

namespace snp {
namespace {

constexpr int64_t largest = std::numeric_limits<int>::max();

int share(int percentage, int total, int rounding) {
  return static_cast<int>(std::min(largest, (int64_t{percentage} * total + rounding) / 100));
}

}  // namespace

std::optional<Amount> Amount::parse(std::string_view text) {
  text = trim(text);
  const bool percent = text.ends_with('%');
  const auto number = parseInteger(trim(text.substr(0, text.size() - (percent ? 1 : 0))));
  if (!number || *number < 0 || *number > largest) return std::nullopt;
  return Amount{static_cast<int>(*number), percent};
}

int Amount::roundedUp(int total) const {
  return percent ? share(value, total, 99) : value;
}

int Amount::roundedDown(int total) const {
  return percent ? share(value, total, 0) : value;
}

std::string Amount::text() const {
  return std::to_string(value) + (percent ? "%" : "");
}

}  // namespace snp
