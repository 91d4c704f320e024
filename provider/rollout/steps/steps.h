#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rollout/pool_run.h"

namespace snp {

// The steps that blue-green, rolling, create, delete and undo are made of. Each is safe to repeat, and has a
// file of its own. Those that empty and remove machines are in pool_drain.h.

// mark_old_pools.cpp
// Labels each pool as unfinished. Before a rolling change, `notesSizes` also notes each one's size on it.
Result<> labelPoolsAsChanging(PoolRun& pools, const std::string& keptId, bool notesSizes = false);
// That, and marks the nodes of all but the kept pool as leaving, and reopens its own.
Result<> markOldPools(PoolRun& pools, const std::string& keptId);
// With no new pool left, the pods have only the old nodes. No hold and no blocker may keep those closed.
Result<> reopenOnlyPool(PoolRun& pools);

// add_machines.cpp
// Makes the pool that the change is to test, and returns its id. One that fills up by rolling has a
// `baseSize`.
Result<std::string> addPool(PoolRun& pools, int size, std::optional<int> baseSize = std::nullopt);
Result<> growPool(PoolRun& pools, const std::string& poolId, int size);

// replace_expired_nodes.cpp
// Someone may name a node of the new pool in replaceNodes during a hold.
Result<> replaceExpiredNodes(PoolRun& pools, const std::string& poolId, int size);

// wait_for_nodes.cpp
struct AwaitedNodes {
  std::string poolId;
  int count = 0;           // of the pool's machines in all
  Names exceptMachines;    // which are not waited for
  bool forPods = true;     // they must be able to take pods, and not only have joined
  bool ofAnySpec = false;  // they are added to an old pool
};
Result<> waitForNodes(PoolRun& pools, const AwaitedNodes& awaited);
// Gives reopened nodes a moment to get their DaemonSets' pods back. Their faults are not new.
Result<> waitForReopenedNodes(PoolRun& pools, const Names& nodes);
// Gives machines that have no node a while to join, and returns those that have not.
Result<std::vector<Machine>> waitForLatecomers(Run& run, std::vector<Machine> machines);
// Waits for the Nodes of removed machines to go, which the cloud's controller sees to.
Result<> waitUntilGone(Run& run, const Names& nodes);

// steer_pods.cpp
// Closes what goes later to new pods where the scheduler has a choice, and opens what no longer goes.
Result<> steerPods(PoolRun& pools, const std::vector<Machine>& outdated, const Names& keepLeaving);
// The same, as one batch of the outdated machines begins to go.
Result<> beginBatch(PoolRun& pools, const std::vector<Machine>& outdated, const std::vector<Machine>& batch);

// label_nodes.cpp
// Not every cloud passes a pool's labels on to its nodes, and an adopted pool's nodes have none of ours.
Result<> labelNodes(PoolRun& pools, const Names& nodes);

// prepare_hold.cpp
// A baseline is noted on an old node, which someone may delete while no run is watching.
Result<> copyBaselinesToNewNodes(Run& run);
// Adding machines is never held, so a raised `size` takes effect.
Result<> growDuringHold(PoolRun& pools);

// stop_pods.cpp
// For a cluster's last nodes, whose pods have nowhere to go: cordons them, and gives each pod its grace
// period.
Result<> stopPodsOn(Run& run, const Names& nodes);

// finish.cpp
// Takes all our marks off, and writes the pool as finished: as the spec says, unless the run has rolled back.
Result<> finish(PoolRun& pools, const std::string& keptId, Ending outcome, const std::string& message);

}  // namespace snp
