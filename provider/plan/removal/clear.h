#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/moving/step.h"
#include "plan/other_rollouts.h"
#include "plan/pools/inventory.h"
#include "plan/removal/clearance.h"
#include "plan/removal/local_data.h"

namespace snp {

// The one place that says that a machine may go. No cloud removes one without its Clearance.

struct MachinesToRemove {
  std::string poolId;
  std::optional<Names> ids;  // none: the pool itself, with all its machines
};

// What a drain found, in the same lists, when all of its gates had passed.
struct DrainReport {
  std::vector<MovedWorkload> workloads;
  Names aliveNodes;
  Names podsThatStay;
  DataCheck data;
};

// The cloud and the cluster, from lists that were made just now.
struct FreshView {
  const Snapshot& snapshot;
  const Inventory& inventory;
  const std::vector<BalancerTarget>& balancers;
  const RolloutSettings& settings;
  WallTime now;
  bool userKubeconfig = false;            // it may lead to another cluster than the pool's
  const DrainReport* drain = nullptr;     // for `podsMoved`
  const OtherRollouts* others = nullptr;  // for `lastNodes`
  OnDelete onDelete = OnDelete::drain;    // likewise
  Names bootingMachines;                  // they appeared a moment ago, and may join at any time
};

// Clears the machines, or says what to wait for. A wait with a limit of zero will not pass by itself.
tl::expected<Clearance, Wait> clear(const MachinesToRemove& machines, const FreshView& view, Intent intent);

}  // namespace snp
