#pragma once

#include <optional>
#include <string>

#include "plan/moving/step.h"
#include "plan/node_marks.h"

namespace snp {

// What a mover remembers between steps. Losing it to a kill costs time, never safety: what safety rests on
// is noted on the nodes and pods.
struct MoverMemory {
  struct OfWorkload {
    Baseline baseline;
    std::string key;
    std::optional<OwnerReference> owner;  // of a kind that we do not watch
    std::optional<int> replicas;          // what that owner said it wants
    std::optional<Instant> askedAt;
    bool edited = false;  // its owner began to update it, so its troubles are not the new nodes'
    bool surgeRefused = false;
    // Set once its last pod has left and it has been whole: the fewest replicas that it has wanted since.
    std::optional<int> fewestWantedSinceMoved;
    // The ready pods when the last move began, shaky ones included. Worth a wait, but not a failure.
    int hopedFor = 0;
    Instant lastMoveAt;
    int moves = 0;
    int mostPods = 0;
    Names rebalanced;    // pod uids
    Names clearedNodes;  // where its node-bound pod has been evicted
  };

  struct Refusal {
    std::string message;
    bool byBudget = false;
    Instant at;
  };

  // What is to be remembered of an eviction if it is really asked for.
  struct PlannedEviction {
    std::string workload;
    std::string budget;  // empty if it has none
    std::string budgetVersion;
    std::string clearsNode;  // of a node-bound pod
  };

  // A node's marks, which are read again only when the node has changed.
  struct OfNode {
    std::string resourceVersion;
    NodeMarks marks;
    std::optional<NodeMarks> satisfies;  // wanted marks that are known to need no write
  };

  Table<OfNode> nodes;                      // by name
  Table<PlannedEviction> plannedEvictions;  // by pod uid, of the last step
  Table<OfWorkload> workloads;              // by uid
  Table<Refusal> refusals;                  // by pod uid
  Labels budgetsAsked;                      // each budget's resourceVersion at our last eviction under it
  Timers timers;
  std::optional<Instant> startedAt;
  std::optional<bool> byPriority;
  bool canaryPassed = false;
};

}  // namespace snp
