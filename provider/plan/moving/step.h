#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "model/snapshot.h"
#include "model/writes.h"
#include "plan/moving/method.h"

namespace snp {

// One port of a balancer that we can ask, in terms of nodes.
struct BalancerPort {
  std::string name;
  std::string address;
  std::vector<int> nodePorts;
  Duration detection = 0s;
  Names members;  // empty if it is bound to another pool
  Names healthy;

  bool carries(const Service& service) const;
};

// Which nodes are to be emptied.
struct Drain {
  std::string lineage;
  Names leaving;
  Names arrivals;  // the nodes whose fitness is in question
  std::vector<BalancerPort> balancers;
  Self self;
  bool mayGrow = false;    // an autoscaler adds nodes when pods find no room
  bool lastBatch = true;   // no later batch will move these workloads again
  bool goingBack = false;  // to the nodes that the pods came from
  // If set, the nodes stay in the cluster, and only the pods of these uids leave them.
  std::optional<Names> onlyPods;
};

struct Detach {
  PodPatch patch;
};

struct Reattach {
  PodPatch patch;
};

struct Evict {
  PodName pod;
  bool pastBudget = false;
  std::string atVersion;  // of a pod that may go only because it is unready, which can end at any moment
};

struct RemoveFence {
  PodName pod;
};

struct AskReplicas {
  std::string ns;
  OwnerReference owner;
};

using Action = std::variant<NodePatch, Detach, Reattach, Evict, Fence, RemoveFence, AskReplicas>;

// Something that a rollout waits for.
struct Wait {
  std::string text;   // "the replacement of shop/cart to be Ready"
  std::string wayOn;  // whole sentences, for when patience runs out; may be empty
  Duration elapsed = 0s;
  std::optional<Duration> limit;  // none: for as long as the rollout as a whole makes progress
  ErrorKind onExpiry = ErrorKind::blocked;

  bool expired() const { return limit && elapsed >= *limit; }
  Error error() const;
};

struct Step {
  std::vector<Action> actions;
  std::vector<Wait> waits;
  int remaining = 0;  // pods that have yet to leave
  std::optional<Error> failure;
  Duration lookAgainIn = 500ms;  // even if nothing changes

  // The nodes are empty, and every workload is as ready as it was.
  bool done() const { return actions.empty() && waits.empty() && remaining == 0 && !failure; }
};

// How long conditions have held without a break.
class Timers {
 public:
  // Forgets the conditions that were not asked about since the last call.
  void advance(Instant now);
  Duration heldFor(const std::string& condition);
  void restart(const std::string& condition) { timers_.erase(condition); }

 private:
  struct Timer {
    Instant since;
    bool asked = true;
  };

  Instant now_;
  Table<Timer> timers_;
};

}  // namespace snp
