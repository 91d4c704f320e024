#pragma once

#include <string>

#include "rollout/pool_run.h"
#include "rollout/proposal.h"

namespace snp {

// Whether the proposal takes an unfinished rollout back, which nothing may hold up.
bool goesBack(const Proposal& proposal, const Record& record, const PoolRequest& request,
              const Inventory& inventory);

// Brings the lineage to its spec by the proposal's strategy, or to a hold, and says what it did. After a
// failure it has rolled back or stopped, and the error says which.
Result<std::string> converge(PoolRun& pools, const Proposal& proposal);
// The same with no steering. A failure is the caller's to deal with.
Result<std::string> tryToConverge(PoolRun& pools, const Proposal& proposal);

}  // namespace snp
