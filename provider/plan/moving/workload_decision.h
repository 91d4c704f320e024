#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/moving/move_timers.h"
#include "plan/moving/step.h"

namespace snp {

// What could make the decision on a workload another, besides a change to its own pods, controllers or nodes.
struct Dependencies {
  bool nextStep = false;   // it has acted, so there is an outcome to see
  bool freeWrite = false;  // it would have acted, had the step had a write to spare
  bool otherPods = false;  // it lacks room or quota, or pods of a higher priority go first
  bool storage = false;
  std::string congestedNode;
  Names locks;  // of other workloads, that keep it waiting
  Names budgets;
  Names services;  // whose slices it waits for
};

// What a step has made of one workload, apart from the actions. It stands until the workload is due again.
struct WorkloadDecision {
  MovedWorkload summary;
  std::vector<Wait> waits;
  std::optional<Error> failure;
  PodCounts pods;                      // those that have yet to leave
  std::string nextToLeave;             // one of them
  bool moving = false;                 // it keeps a count, and has started a move whose end has not been seen
  std::optional<int> priorityWaiting;  // of its pods that only wait for their turn
  // What it keeps others waiting by: the names of the nodes where it has ordinary pods to move, which
  // node-bound pods may serve, and the locks on its groups (groups.h).
  std::vector<std::string> locks;
  MoveTimers timers;  // their alarm is when time alone makes it due
  Dependencies dependencies;
};

}  // namespace snp
