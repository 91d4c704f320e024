#pragma once

#include "plan/moving/index/drain_totals.h"
#include "plan/moving/index/room.h"
#include "plan/moving/mover_memory.h"

namespace snp {

// What the workloads of one step share.
struct Round {
  const DrainView& view;
  const MoverMemory& memory;
  const DrainTotals& others;                    // the workloads that this step does not decide on
  const std::vector<WorkloadStatus>& observed;  // and those that it does
  Room& room;
  std::vector<Action>& actions;
  bool paused = false;  // no new move may start
  Names budgetsUsed;    // one eviction for each, since the next must see the budget's new status
  Names podsGoing;      // the uids of those that this step withdraws or evicts
  Names locks;          // that the workloads of `observed` have on their groups
  int podWritesLeft = mostWritesAtOnce;
  std::optional<Names> busyNodes;  // of `observed`, once a node-bound pod has asked

  // Whether the node has ordinary pods to move, which its node-bound pods may serve.
  bool isBusy(const std::string& node);
};

// One workload's part in a step. Its counts follow what it decides, so that later choices allow for that.
struct Turn {
  Round& round;
  WorkloadStatus& status;
  const DrainView& view = round.view;
  const Workload& workload = *status.workload;
  const MoverMemory::OfWorkload& memory = round.memory.workloads.at(workload.uid);
  // Every comparison with the clock goes through its timers, whose alarm says when to decide again.
  WorkloadDecision decision{.timers = memory.timers};
  int readyBeforeMove = memory.readyBeforeMove;
  Instant lastMoveAt = memory.lastMoveAt;
  int detaching = 0;
  int evictingDetached = 0;  // the server may still refuse these
  int returning = 0;         // detached pods on their way back, so far
  int surplusGoing = 0;      // replacements taken out to make room for them
  int restoring = 0;
  bool acted = false;
  bool awaitsBalancers = false;  // to drop the node of the pod whose turn it is
  bool tookPodOut = false;       // with no replacement beside it
  bool cannotSurge = false;      // and waiting would not change that

  const MoverMemory::Refusal* refusalOf(const Pod& pod) const {
    return lookUp(round.memory.refusals, pod.uid);
  }
  // If the step has no write to spare, the workload is queued for a later one.
  bool hasFreeWrite();
  void write(Action action);
  void beginMove();
  // These fill in how long the condition has held, for the workload or for one pod.
  void waitFor(MoveCondition condition, Wait wait, MoveTimers::Counts counts = {});
  void waitFor(MoveCondition condition, const Pod& pod, Wait wait, MoveTimers::Counts counts = {});
};

// Where the workload has pods to move that are not node-bound, or pods that stop.
std::vector<std::string> nodesWithOrdinaryPods(const WorkloadStatus& status);

}  // namespace snp
