#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/settings.h"
#include "plan/namespace_index.h"
#include "plan/workload.h"

namespace snp {

// How one pod is to leave its node, as far as that does not depend on where there is room.
struct Method {
  Move move = Move::evict;
  bool chosenByUser = false;
  bool maySurge = false;               // also after a wait, and before a forceDelete
  std::string whyNoSurge;              // for a kind that can surge: "its strategy is Recreate"
  std::optional<Duration> evictAfter;  // for `wait`
  Consent consent;
  bool ignoreHealth = false;

  bool gapIsUnavoidable = false;  // it is a stock add-on of one replica, and serves no request
  bool guarded = false;           // an operator keeps its budget, and so decides when it goes
  bool asksGuard = false;         // for `wait`: its eviction is asked for as long as a guard refuses it
  bool heldByBudget = false;      // and that guard is its budget
  bool nodeBound = false;     // it serves its own node's pods, so it goes last and is not replaced elsewhere
  bool awaitsCanary = false;  // while it is ready, it stays until its workload's canary has ended
  std::optional<Duration> protectedFor;  // what is left of the time that it asked not to be disrupted
  std::optional<Duration> changesIn;     // when time alone makes it another method
  std::vector<const Budget*> budgets;
  std::shared_ptr<const Finding> blocker;  // it cannot move at all until the user acts
  bool blockerMayPass = false;             // see Obstacle
  Findings accepted;                       // the harms of its move that have the user's consent

  // Its replacement starts first by the user's word, and that shows all that a dry run could.
  bool isForcedSurge() const { return chosenByUser && move == Move::surge; }
};

// The pod that runs this very process, if any.
struct Self {
  std::string ns;
  std::string name;

  bool operator==(const Self&) const = default;
};

// Applies the table of moves. It points into the snapshot and the settings.
class MethodChooser {
 public:
  MethodChooser(const Snapshot& snapshot, const RolloutSettings& settings, Self self, WallTime now);

  Method choose(const Workload& workload, const Pod& pod) const;

  // For a chooser that lasts while the snapshot changes. See NamespaceIndex::update().
  Names update(const Changes& changes, WallTime now);
  const NamespaceIndex& namespaces() const { return namespaces_; }

 private:
  std::string selectsOnHash(const Workload& workload, const Pod& pod, const Method& method) const;
  std::string whyNoSurge(const Workload& workload, const Pod& pod, const Method& method) const;
  bool hasWorkToFinish(const Pod& pod, Method& method) const;
  void deferToGuard(const Pod& pod, Method& method) const;
  bool hasEvictionWebhook(const Pod& pod) const;

  const Snapshot& snapshot_;
  const RolloutSettings& settings_;
  Self self_;
  WallTime now_;
  NamespaceIndex namespaces_;
};

// For a workload whose pods wait for its canary.
Finding canaryFinding(const Workload& workload, FindingCode code, std::string cause);

}  // namespace snp
