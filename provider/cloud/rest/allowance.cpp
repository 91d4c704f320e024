#include "cloud/rest/allowance.h"

#include <algorithm>

namespace snp::rest {

std::optional<Finding> checkAllowance(FindingCode code, const Allowance& allowance, const PoolSpec& spec,
                                      const ExtraCapacity& extra) {
  const int64_t atOnce = extra.extraMachines * allowance.perMachine;
  const int64_t inTheEnd =
      extra.extraPools > 0 ? (spec.size * allowance.perMachine) - allowance.usedByPredecessors : 0;
  const int64_t needed = std::max(atOnce, inTheEnd);
  if (needed <= 0 || allowance.used + needed <= allowance.limit) return std::nullopt;
  return Finding{code, "pool " + spec.name,
                 fmt::format("it needs {} more of {}, which has {} of {} in use", needed, allowance.name,
                             allowance.used, allowance.limit),
                 allowance.used + inTheEnd > allowance.limit
                     ? "Raise that limit, or choose fewer or smaller machines."
                     : "Raise that limit, or use rollout.strategy: rolling with a smaller maxSurge.",
                 "size"};
}

}  // namespace snp::rest
