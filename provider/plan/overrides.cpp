#include "plan/overrides.h"

#include "base/text.h"
#include "model/keys.h"

namespace snp {
namespace {

bool matches(const Override& entry, const OverrideTarget& target) {
  if (!entry.ns.empty() && entry.ns != target.ns) return false;
  if (entry.selector && !entry.selector->matches(target.labels)) return false;
  const auto parts = split(entry.workload, '/');
  if (parts.empty()) return true;
  return parts.back() == target.name && (parts.size() == 1 || lowerCase(parts[0]) == lowerCase(target.kind));
}

}  // namespace

Override overrideFor(const RolloutSettings& settings, const OverrideTarget& target) {
  Override sum;
  for (const Override& entry : settings.overrides) {
    if (!matches(entry, target)) continue;
    if (!sum.move) sum.move = entry.move;
    if (!sum.evictAfter) sum.evictAfter = entry.evictAfter;
    sum.allowGap |= entry.allowGap;
    sum.allowDataLoss |= entry.allowDataLoss;
    sum.ignoreHealth |= entry.ignoreHealth;
  }
  return sum;
}

Override overrideFor(const RolloutSettings& settings, const Workload& workload, const Pod& pod) {
  Override sum = overrideFor(settings, {pod.ns, workload.kind, workload.name, pod.labels});
  if (!sum.move) sum.move = parseMove(valueOf(pod.annotations, keys::move));
  return sum;
}

std::string overrideHint(std::string_view ns, std::string_view workload, std::string_view setting) {
  return fmt::format("add {{namespace: {}, workload: {}, {}}} to rollout.overrides", ns, workload, setting);
}

std::string overrideHint(const Workload& workload, std::string_view setting) {
  return overrideHint(workload.ns, workload.name, setting);
}

}  // namespace snp
