#pragma once

#include <string>

#include "rollout/pool_run.h"

namespace snp {

// Replaces the pool's outdated machines batch by batch, and brings it to `size`.
Result<> rollMachines(PoolRun& pools, const std::string& poolId, int size);

// Notes on the pool's nodes what they were made from, if the spec's template is another.
Result<> noteOrigins(PoolRun& pools, const std::string& poolId);

// Takes a rolling change's surplus machines away again, and gives the pool `before`'s template.
Result<> backOutOfRolling(PoolRun& pools, const Pool& before);

}  // namespace snp
