#pragma once

#include <string>
#include <vector>

#include "plan/course.h"
#include "plan/step.h"
#include "rollout/pool_lifecycle.h"

namespace snp {

// What the cloud shows of one lineage.
struct Survey {
  // The one that has been serving comes first, and those that are being deleted last.
  std::vector<Roster> rosters;
  std::vector<Pool> allPools;  // the cluster's

  const Roster* find(const std::string& poolId) const;
  bool unfinished() const;
  // The same pools, stages and sizes.
  bool sameAs(const Survey& other) const;
};

Result<Roster> rosterOf(Cloud& cloud, const Pool& pool);
Result<Survey> survey(Cloud& cloud, const PoolRequest& request);
Result<Survey> survey(Cloud& cloud, const PoolRequest& request, std::vector<Pool> allPools);
// With its nodes loaded.
Result<std::unique_ptr<Cluster>> connectTo(const Site& site);
// None if the lineage has no pool.
std::optional<PoolReport> reportOf(const Survey& survey, const PoolRequest& request,
                                   const Snapshot& snapshot);

// The balancer ports that are bound to the pool.
std::vector<BalancerTarget> boundTo(const std::vector<BalancerTarget>& targets, const Pool& pool);
std::vector<BalancerPort> portsOf(const std::vector<BalancerTarget>& targets,
                                  const std::vector<Roster>& rosters, const Snapshot& snapshot);

}  // namespace snp
