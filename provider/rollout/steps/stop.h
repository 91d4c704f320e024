#pragma once

#include <string>

#include "rollout/pool_run.h"

namespace snp {

// Ends a run that cannot go on: reattaches pods, and says where things stand.
Error stop(PoolRun& pools, const Error& cause, const std::string& action);

}  // namespace snp
