#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace snp {

// A count, or a percentage of some total.
struct Amount {
  int value = 0;
  bool percent = false;

  // Reads "3" or "25%".
  static std::optional<Amount> parse(std::string_view text);

  int roundedUp(int total) const;
  int roundedDown(int total) const;
  std::string text() const;
  bool operator==(const Amount&) const = default;
};

}  // namespace snp
