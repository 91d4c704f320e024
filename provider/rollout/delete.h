#pragma once

#include "rollout/pool_run.h"

namespace snp {

// What to do if the pools turn out to be the last that can run the cluster's workloads.
enum class LastNodes { remove, keep };

// Drains and deletes every pool of the lineage, and then its record.
Result<> deleteOwnPools(PoolRun& pools, LastNodes lastNodes);

}  // namespace snp
