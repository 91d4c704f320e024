#include "rollout/blue_green.h"

#include <algorithm>

#include "base/text.h"
#include "rollout/preflight.h"
#include "rollout/rolling_across_pools.h"
#include "rollout/steps/pool_drain.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

Result<std::string> createNewPool(PoolRun& pools, const std::string& resumedId, int size);
Result<> waitForNewNodes(PoolRun& pools, const std::string& poolId, int size);
Result<> regrow(PoolRun& pools, const PoolWithMachines& old, int size);

}  // namespace

Result<std::string> replaceBlueGreen(PoolRun& pools, const std::string& resumedId, int size) {
  SNP_TRY(markOldPools(pools, resumedId));
  const Stopwatch boot(pools.run().clock());
  SNP_LET(newId, createNewPool(pools, resumedId, size));
  if (!resumedId.empty()) SNP_TRY(replaceExpiredNodes(pools, newId, size));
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

Result<> goBackToPool(PoolRun& pools, const std::string& poolId, int size) {
  if (isRollingAcrossPools(pools)) return rollBackToPool(pools, poolId, size);
  SNP_TRY(markOldPools(pools, poolId));
  if (pools.inventory().ownPools.size() == 1) return {};

  SNP_LET(kept, pools.ownPool(poolId));
  SNP_TRY(regrow(pools, kept, size));
  SNP_TRY(waitForReopenedNodes(pools, kept.nodes(pools.snapshot())));
  pools.run().phase("Moving pods back to pool " + kept.pool.name);
  return retire(pools, {.keptId = poolId, .goingBack = true});
}

namespace {

Result<std::string> createNewPool(PoolRun& pools, const std::string& resumedId, int size) {
  if (resumedId.empty()) return addPool(pools, size);
  pools.run().journal().change().test(resumedId);
  SNP_TRY(growPool(pools, resumedId, size));
  return resumedId;
}

// Without those nodes the pods may still fit, so a refusal by the cloud does not end the way back.
Result<> regrow(PoolRun& pools, const PoolWithMachines& old, int size) {
  if (old.pool.size >= size) return {};
  const auto grown = growPool(pools, old.pool.id, size);
  if (grown)
    return waitForNodes(
        pools,
        {.poolId = old.pool.id, .count = size, .exceptMachines = idsOf(old.machines), .ofAnySpec = true});
  pools.run().context().reporter.warn(fmt::format("Pool {} could not grow back to {}: {}", old.pool.name,
                                                  counted(size, "node"), sentenceOf(grown.error())));
  return pools.run().mayGoOn();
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
