#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace snp {

bool isUuid(std::string_view text);
// Lower-case letters, digits and inner dashes, at most 63: safe as one part of a host name.
bool isHostLabel(std::string_view text);

// Why a kubelet would refuse to start with this label, if it would.
std::optional<std::string> kubeletLabelProblem(std::string_view key);

// The candidates that are fewest edits from `name`, nearest first.
std::vector<std::string> nearestNames(std::string_view name, std::vector<std::string> candidates,
                                      size_t most = 3);

}  // namespace snp
