#pragma once

#include <vector>

#include "rollout/pool_run.h"

namespace snp {

// The balancers as last listed, with the nodes of our pools in place of their machines.
std::vector<BalancerPort> balancerPortsOf(const PoolRun& pools);

}  // namespace snp
