#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace snp {

// A Kubernetes version. With no patch number it compares as patch 0.
struct Version {
  int majorNumber = 0;
  int minorNumber = 0;
  std::optional<int> patch;

  // Reads "1.34", "v1.34.3" or "v1.34.3-eks-113cf36".
  static std::optional<Version> parse(std::string_view text);

  bool olderThan(const Version& other) const;
  std::string text() const;
  bool operator==(const Version&) const = default;
};

}  // namespace snp
