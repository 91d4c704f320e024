#pragma once

#include <string>

#include "rollout/pool_run.h"
#include "rollout/proposal.h"

namespace snp {

// Brings the lineage to its spec by the proposal's strategy, or to a hold, and says what it did. After a
// failure it has rolled back or stopped, and the error says which.
Result<std::string> converge(PoolRun& pools, const Proposal& proposal);
// The same with no steering. A failure is the caller's to deal with.
Result<std::string> tryToConverge(PoolRun& pools, const Proposal& proposal);

}  // namespace snp
