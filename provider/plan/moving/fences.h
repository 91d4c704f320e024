#pragma once

#include <optional>
#include <vector>

#include "plan/moving/step.h"

// A cordon does not keep off a pod that tolerates it. Another pod's anti-affinity does.
namespace snp {

bool toleratesCordon(const Pod& pod);
// The fence that keeps the workload's next pods off the leaving nodes, unless it stands already.
std::optional<Fence> missingFence(const Snapshot& snapshot, const Drain& drain, const Workload& workload);
// The lineage's fences that do not stand on one of `leaving`.
std::vector<RemoveFence> staleFences(const Snapshot& snapshot, const std::string& lineage,
                                     const Names& leaving);

}  // namespace snp
