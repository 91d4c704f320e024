#include "rollout/steps/pool_drain.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<> replaceExpiredNodes(PoolRun& pools, const std::string& poolId, int size) {
  while (pools.inventory().ownPools.size() > 1) {
    SNP_LET(own, pools.ownPool(poolId));
    std::vector<Machine> expired = own.machines;
    const NodeFinder finder(pools.snapshot());
    std::erase_if(expired, [&](const Machine& machine) {
      const auto flaw = pools.comparer().flawOf(own, machine, finder);
      return !flaw || !flaw->isExpiry();
    });
    if (expired.empty()) break;
    SNP_TRY(growPool(pools, poolId, size + 1));
    SNP_TRY(waitForNodes(pools, {.poolId = poolId, .count = size + 1, .exceptMachines = idsOf(expired)}));
    pools.run().phase("Replacing a node of pool " + own.pool.name);
    SNP_TRY(retire(pools, {.keptId = poolId,
                           .machineIds = {expired.front().id},
                           .lastBatch = false,
                           .keepsOtherPools = true,
                           .mayHold = false}));
  }
  return {};
}

}  // namespace snp
