#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/routing.h"
#include "model/snapshot.h"
#include "plan/method/method.h"
#include "plan/traffic/balancers.h"

namespace snp {

// Which nodes are to be emptied.
struct Drain {
  std::string lineage;
  Names leaving;
  Names arrivals;  // the nodes whose fitness is in question
  std::vector<BalancerPort> balancers;
  Self self;
  bool mayGrow = false;    // an autoscaler adds nodes when pods find no room
  bool lastBatch = true;   // no later batch will move these workloads again
  bool goingBack = false;  // to the nodes that the pods came from
  bool soaking = false;    // the pods have moved, so a skew is now someone else's doing
  // If set, the nodes stay in the cluster, and only the pods of these uids leave them.
  std::optional<Names> onlyPods;
  Routing routing;
  bool paused = false;      // moves in flight finish, and no other starts
  bool givingBack = false;  // the run is ending, so no node leaves and moves in flight are undone
  Duration patience = 0s;   // that such a run has with the cluster, on top of the waits that it plans
  std::optional<Instant> proxiesLagUntil;  // after the API server was away
  Duration age = 0s;                       // at the start of this run, if an earlier one began it

  bool operator==(const Drain&) const = default;
};

}  // namespace snp
