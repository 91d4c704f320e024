#pragma once

#include <string>
#include <vector>

#include "base/context.h"
#include "cloud/cloud.h"
#include "plan/pools/inventory.h"

// The pools of one cluster share the cloud's quota, and take turns when it is short.
namespace snp {

class PoolRun;

// The extra machines that other pools' runs have now, and will give back.
struct Loan {
  int machines = 0;
  std::vector<std::string> pools;  // their names
};

Loan quotaOnLoan(const Context& context, const Inventory& inventory, const Snapshot& snapshot,
                 const std::string& ownLineage);
bool exceedsQuota(const Findings& findings);
// A line for the plan.
Finding takesTurnsWith(const std::string& name, const std::vector<std::string>& others);

// Waits while the quota is short and on loan. Returns whether it had to.
Result<bool> awaitTurn(PoolRun& pools, const ExtraCapacity& extra);

}  // namespace snp
