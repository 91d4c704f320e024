#include "cloud/autoscaling.h"

#include <algorithm>

#include "base/text.h"

namespace snp {
namespace {

constexpr const char* leastField = "/autoScaling/min";
constexpr const char* mostField = "/autoScaling/max";

}  // namespace

Bounds Bounds::around(int size) const {
  return {std::min(least, size), std::max(most, size)};
}

std::optional<Bounds> boundsIn(const Fields& liveFields) {
  const auto most = parseInteger(valueOf(liveFields, mostField));
  if (!most) return std::nullopt;
  return Bounds{static_cast<int>(parseInteger(valueOf(liveFields, leastField)).value_or(0)),
                static_cast<int>(*most)};
}

Fields withBounds(Fields liveFields, std::optional<Bounds> bounds) {
  liveFields.erase(leastField);
  liveFields.erase(mostField);
  if (bounds)
    liveFields.insert(
        {{leastField, std::to_string(bounds->least)}, {mostField, std::to_string(bounds->most)}});
  return liveFields;
}

}  // namespace snp
