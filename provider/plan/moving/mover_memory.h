#pragma once

#include <optional>
#include <string>

#include "plan/hash_table.h"
#include "plan/method/harms.h"
#include "plan/moving/move_timers.h"
#include "plan/moving/step.h"
#include "plan/node_marks.h"

namespace snp {

// What a mover remembers between steps. Losing it to a kill costs time, never safety: what safety rests on
// is noted on the nodes and pods.
struct MoverMemory {
  struct Refusal {
    std::string message;
    bool byBudget = false;
    Instant at;
  };

  struct RefusedReplacement {
    ReplacementProblem problem;
    Instant at;
  };

  struct OfWorkload {
    Baseline baseline;
    std::string key;
    std::optional<OwnerReference> owner;  // of a kind that we do not watch
    Labels podLabels;                     // these two for the time that it has no pod
    Labels podAnnotations;
    std::optional<int> replicas;  // what that owner said it wants
    std::optional<Instant> askedAt;
    bool edited = false;         // its owner began to update it, so its troubles are not the new nodes'
    bool hasMembers = false;     // its pods are not stateless. Known only if the baseline is `broken`
    bool surgeRefused = false;   // by a quota
    bool detachRefused = false;  // by a policy
    bool rehearsed = false;  // the server has had a dry run of its replacement, and of a surge if it has one
    std::optional<RefusedReplacement> replacementRefusal;
    bool mayNotReturn = false;     // the user accepts that its pods may not come back
    bool givenUp = false;          // and they have not, so none is owed any more
    std::string readinessRefusal;  // the server's words, if it has refused these ways to withdraw its pods
    std::string labelsRefusal;
    Table<int> withdrawals;  // by the uid of each pod that we withdrew: how often it came back too soon
    // Set once its last pod has left and it has been whole: the fewest replicas that it has wanted since.
    std::optional<int> fewestWantedSinceMoved;
    // The ready pods when the last move began, which can be more than the baseline. The next move waits for
    // as many until readyTimeout, and then goes on with the baseline.
    int readyBeforeMove = 0;
    Instant lastMoveAt;
    std::optional<Instant> lastEvictionAt;  // when it was decided, since its reply can be slow
    int moves = 0;
    int mostPods = 0;
    Names rebalanced;    // pod uids
    Names clearedNodes;  // where its node-bound pod has been evicted
    MoveTimers timers;
  };

  HashTable<OfWorkload> workloads;  // by uid
  Table<Refusal> refusals;          // by pod uid
  Table<Instant> foundUnguardedAt;  // by pod uid: see Evict::onlyIfRefused
  Labels budgetsAsked;              // each budget's resourceVersion at our last eviction under it
  Labels withdrawnUnder;            // for each budget, the key of the last pod that we withdrew with no surge
  MoveTimers timers;                // of the drain as a whole
  Names markedNodes;                // the leaving nodes that carry that mark
  Table<Instant> excludedAt;        // by node: since when it is seen to be out of the load balancers
  Names heldBySpread;               // the workloads with a pod that topology spread keeps Pending
  std::optional<Instant> startedAt;
  std::optional<bool> byPriority;  // room is so tight that pods of a higher priority must move first
  bool newNodesProven = false;     // a pod has come up on one
};

}  // namespace snp
