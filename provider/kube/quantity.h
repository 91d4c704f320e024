#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace snp {

enum class Unit { whole, thousandths };

// Reads a Kubernetes quantity ("100m", "1.5Gi", "1e3"), rounded away from zero. Its size is capped at 2^56,
// so that sums of absurd values do not overflow.
std::optional<int64_t> parseQuantity(std::string_view text, Unit unit);

}  // namespace snp
