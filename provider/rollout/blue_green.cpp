#include "rollout/blue_green.h"

#include <algorithm>

#include "rollout/steps/pool_drain.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

Result<std::string> createNewPool(PoolRun& pools, const std::string& resumedId, int size);
Result<> waitForNewNodes(PoolRun& pools, const std::string& poolId, int size);

}  // namespace

Result<std::string> replaceBlueGreen(PoolRun& pools, const std::string& resumedId, int size) {
  SNP_TRY(markOldPools(pools, resumedId));
  const Stopwatch boot(pools.run().clock());
  SNP_LET(newId, createNewPool(pools, resumedId, size));
  SNP_TRY(waitForNewNodes(pools, newId, size));
  if (resumedId.empty() && size > 0) pools.run().journal().noteBootTime(boot.elapsed());
  if (pools.inventory().ownPools.size() == 1) return newId;

  SNP_TRY(pools.loadPods());
  SNP_LET(newPool, pools.ownPool(newId));
  pools.run().phase("Moving pods to pool " + newPool.pool.name);
  PoolDrain oldNodes(pools, {.keptId = newId});
  SNP_TRY(oldNodes.emptyFirstSteps());
  SNP_TRY(oldNodes.cordon());
  SNP_TRY(oldNodes.movePods());
  SNP_TRY(oldNodes.verify());
  SNP_TRY(oldNodes.removeMachines());
  return newId;
}

Result<> goBackToPool(PoolRun& pools, const std::string& poolId) {
  SNP_TRY(markOldPools(pools, poolId));
  if (pools.inventory().ownPools.size() == 1) return {};

  SNP_LET(kept, pools.ownPool(poolId));
  SNP_TRY(waitForReopenedNodes(pools, kept.nodes(pools.snapshot())));
  pools.run().phase("Moving pods back to pool " + kept.pool.name);
  return retire(pools, {.keptId = poolId, .goingBack = true});
}

namespace {

Result<std::string> createNewPool(PoolRun& pools, const std::string& resumedId, int size) {
  if (resumedId.empty()) {
    const bool replaces = !std::ranges::all_of(pools.inventory().ownPools, &PoolWithMachines::isBeingDeleted);
    return addPool(pools, size, replaces ? Stage::incoming : Stage::creating);
  }
  SNP_TRY(growPool(pools, resumedId, size));
  return resumedId;
}

Result<> waitForNewNodes(PoolRun& pools, const std::string& poolId, int size) {
  const Snapshot& snapshot = pools.snapshot();
  // Where no node is Ready yet, the CNI may be waiting for this very resource.
  const bool forPods =
      std::ranges::any_of(pools.inventory().nodesOfAllBut(poolId, snapshot),
                          [&](const std::string& name) { return snapshot.nodes.at(name).ready; });
  pools.run().phase(forPods ? "Waiting for the new nodes and their DaemonSet pods" : "Starting the nodes");
  return waitForNodes(pools, {.poolId = poolId, .count = size, .forPods = forPods});
}

}  // namespace

}  // namespace snp
