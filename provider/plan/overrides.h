#pragma once

#include <string>
#include <string_view>

#include "model/settings.h"
#include "plan/workload.h"

namespace snp {

// What an entry of rollout.overrides is matched against.
struct OverrideTarget {
  std::string_view ns;
  std::string_view kind;
  std::string_view name;
  const Labels& labels;
};

bool matches(const Override& entry, const OverrideTarget& target);

// The sum of the entries that match. Later ones fill in what earlier ones leave unset.
Override overrideFor(const RolloutSettings& settings, const OverrideTarget& target);
// With the pod's own annotation, where no entry sets `move`.
Override overrideFor(const RolloutSettings& settings, const Workload& workload, const Pod& pod);

// "add {namespace: shop, workload: api, move: evict} to rollout.overrides".
std::string overrideHint(std::string_view ns, std::string_view workload, std::string_view setting);
std::string overrideHint(const Workload& workload, std::string_view setting);

}  // namespace snp
