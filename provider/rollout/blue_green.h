#pragma once

#include <string>

#include "rollout/pool_run.h"

namespace snp {

// Replaces the lineage's pools by a new one of this size, and returns its id. `resumedId` is that pool if an
// earlier run has made it, and otherwise empty.
Result<std::string> replaceBlueGreen(PoolRun& pools, const std::string& resumedId, int size);

// Moves the pods of every other pool back to this one, and deletes those pools. If it has shrunk meanwhile,
// it first grows to this size.
Result<> goBackToPool(PoolRun& pools, const std::string& poolId, int size);

}  // namespace snp
