#pragma once

#include <vector>

#include "model/settings.h"
#include "plan/pools/inventory.h"

namespace snp {

// The machines that rolling may add beyond the size, and take away below it.
int surgeOf(const RolloutSettings& settings, int size);
int unavailableOf(const RolloutSettings& settings, int size);

// The `count` machines to remove next: those already being drained, then the cheapest to empty, and last
// those whose pods an operator guards or that have to be waited for. A canary must have pods to prove
// anything.
std::vector<Machine> chooseBatch(std::vector<Machine> candidates, int count, const Snapshot& snapshot,
                                 const RolloutSettings& settings, WallTime now, bool canary = false);
// By what it takes to empty each, but those with no running pod last, since they would be no canary.
std::vector<std::string> cheapestFirst(const Names& nodes, const Snapshot& snapshot,
                                       const RolloutSettings& settings, WallTime now);
// The machines beyond `size`: the cheapest to empty, or in an unfinished rolling change those that it added.
std::vector<Machine> chooseSurplus(const PoolWithMachines& own, int size, const Snapshot& snapshot,
                                   const RolloutSettings& settings, WallTime now);
std::vector<Machine> newestOf(std::vector<Machine> machines, int count, const Snapshot& snapshot);

}  // namespace snp
