#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/settings.h"
#include "plan/workload.h"

namespace snp {

// How one pod is to leave its node, as far as that does not depend on where there is room.
struct Method {
  Move move = Move::evict;
  bool chosenByUser = false;
  std::string whyNoSurge;              // for a Deployment that is evicted: "its strategy is Recreate"
  std::optional<Duration> evictAfter;  // for `wait`
  bool allowGap = false;
  bool allowDataLoss = false;
  bool ignoreHealth = false;
  bool guarded = false;    // an operator's budget or an eviction webhook decides when it goes
  bool nodeBound = false;  // it serves its own node's pods, so it goes last and is not replaced elsewhere
  std::vector<const Budget*> budgets;
  std::optional<Finding> blocker;  // it cannot move at all until the user acts
};

// The pod that runs this very process, if any.
struct Self {
  std::string ns;
  std::string name;
};

// Applies the table of moves. It points into the snapshot and the settings.
class MethodChooser {
 public:
  MethodChooser(const Snapshot& snapshot, const RolloutSettings& settings, Self self, WallTime now);

  Method choose(const Workload& workload, const Pod& pod) const;

 private:
  // What of one namespace bears on a method, so that no choice reads all of it.
  struct Neighbours {
    Table<Table<std::vector<const Budget*>>> budgetsByLabel;  // by a key and value that they require
    std::vector<const Budget*> otherBudgets;
    std::vector<std::pair<std::string, Selector>> onHash;  // Services and NetworkPolicies, by name
  };

  const Neighbours& neighboursOf(const Pod& pod) const;
  std::vector<const Budget*> budgetsOf(const Pod& pod) const;
  std::string selectsOnHash(const Pod& pod, const Method& method) const;
  std::string whyNoSurge(const Workload& workload, const Pod& pod, const Method& method) const;
  std::optional<Finding> blockerOf(const Workload& workload, const Pod& pod, const Method& method) const;
  bool hasEvictionWebhook(const Pod& pod) const;

  const Snapshot& snapshot_;
  const RolloutSettings& settings_;
  Self self_;
  WallTime now_;
  mutable Table<Neighbours> neighbours_;  // by namespace, once asked for
};

// The quota that has no room for `extra` more pods like this one, if any. Scoped quotas are passed over.
const Quota* exhaustedQuota(const Snapshot& snapshot, const Pod& pod, int extra);

}  // namespace snp
