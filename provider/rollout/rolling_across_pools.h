#pragma once

#include <string>

#include "rollout/pool_run.h"

// Rolling where a pool cannot get another template: one pool grows as the others shrink.
namespace snp {

// Whether an unfinished change is such a one.
bool isRollingAcrossPools(const Inventory& inventory, const CloudAbilities& abilities, Strategy strategy);
bool isRollingAcrossPools(const PoolRun& pools);

// Leaves the lineage one pool, and returns its id. `resumedId` names the new pool of an earlier run, if any.
Result<std::string> rollIntoNewPool(PoolRun& pools, const std::string& resumedId, int size);
Result<> rollBackToPool(PoolRun& pools, const std::string& poolId, int size);

}  // namespace snp
