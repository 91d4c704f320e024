#pragma once

#include <functional>
#include <memory>

#include "rollout/leftovers.h"
#include "rollout/pool_lifecycle.h"

namespace snp {

struct UndoRequest {
  Context context;
  std::function<Result<std::unique_ptr<Cluster>>()> connectCluster;
  RolloutSettings settings;
  bool keepPods = false;  // only reopen nodes and reattach pods
  bool aborts = false;    // so the change does not start again by itself
};

// Takes back a move, a guard's work or a pool's rollout, with no engine. Where it cannot ask the pool's
// cloud, it does the cluster's part and fails with what remains. `cluster` must have loaded its nodes.
Result<> undoLeftover(const UndoRequest& request, Cluster& cluster, const Leftover& leftover);

// Goes back to the applied spec with the machines that exist. It adds some only to an old pool that has
// shrunk.
Result<> undoRollout(const Clients& clients, const PoolRequest& applied, bool aborts = false);

}  // namespace snp
