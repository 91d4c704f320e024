#pragma once

#include "rollout/pool_run.h"

namespace snp {

// Drains and deletes every pool of the run's lineage. `force` is not for here.
Result<> deleteOwnPools(PoolRun& pools, const DeleteOptions& options);

}  // namespace snp
