#pragma once

#include <vector>

#include "model/settings.h"
#include "plan/pools/inventory.h"

// What `rollout.steps` makes of the old nodes.
namespace snp {

// How many nodes are empty at the end of each step, in rising order. The last is `total`.
std::vector<int> stepEnds(const std::vector<Amount>& steps, int total);

// For a rolling change: how many more old nodes may go before the present step ends.
int leftInStep(const RolloutSettings& settings, int oldAtFirst, int oldNow);

// Nodes that are emptied together. They are in one step, and in one zone.
struct Wave {
  Names nodes;   // with those of the waves before it
  int step = 1;  // counted from 1
  bool endsStep = true;
};

// The waves that are left. Nodes that an earlier run began to empty are in the first. Of those, the steps do
// not count `emptiedBefore`, whose pods went to an earlier new pool.
std::vector<Wave> wavesOf(const Names& leaving, const Snapshot& snapshot, const RolloutSettings& settings,
                          WallTime now, int emptiedBefore = 0);
// How many of these nodes a run has begun to empty.
int countEmptied(const Names& nodes, const Snapshot& snapshot);

// For a rolling change: those in the zone to finish next.
std::vector<Machine> inNextZone(std::vector<Machine> outdated, const Snapshot& snapshot);
// The first `count` of the ranked machines, but where there is a choice, one from the zone of each of
// `added`. A pod with a zonal volume then finds a node.
std::vector<Machine> inZonesOf(const std::vector<Machine>& added, std::vector<Machine> ranked, int count,
                               const Snapshot& snapshot);

}  // namespace snp
