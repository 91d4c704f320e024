#pragma once

#include <string>
#include <vector>

#include "plan/moving/step.h"
#include "plan/pools/pool_diff.h"
#include "rollout/pool_lifecycle.h"

namespace snp {

// What the cloud shows of one lineage.
struct Inventory {
  // The one that has been serving comes first, and those that are being deleted last.
  std::vector<PoolWithMachines> ownPools;
  std::vector<Pool> allPools;  // the cluster's

  const PoolWithMachines* find(const std::string& poolId) const;
  bool unfinished() const;
  // The same pools, stages and sizes.
  bool sameAs(const Inventory& other) const;
};

Result<PoolWithMachines> withMachines(Cloud& cloud, const Pool& pool);
Result<Inventory> takeInventory(Cloud& cloud, const PoolRequest& request);
Result<Inventory> takeInventory(Cloud& cloud, const PoolRequest& request, std::vector<Pool> allPools);
// With its nodes loaded.
Result<std::unique_ptr<Cluster>> connectTo(const Clients& clients);
// None if the lineage has no pool.
std::optional<PoolReport> reportOf(const Inventory& inventory, const PoolRequest& request,
                                   const Snapshot& snapshot);

// The balancer ports that are bound to the pool.
std::vector<BalancerTarget> boundTo(const std::vector<BalancerTarget>& targets, const Pool& pool);
std::vector<BalancerPort> portsOf(const std::vector<BalancerTarget>& targets,
                                  const std::vector<PoolWithMachines>& ownPools, const Snapshot& snapshot);

}  // namespace snp
