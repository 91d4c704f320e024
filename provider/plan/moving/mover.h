#pragma once

#include <optional>
#include <string>

#include "model/settings.h"
#include "plan/moving/mover_memory.h"
#include "plan/moving/node_marks_cache.h"
#include "plan/moving/pod_history.h"
#include "plan/moving/step.h"
#include "plan/other_rollouts.h"

namespace snp {

// Empties nodes without costing any workload more than it allows. It writes nothing itself: the caller
// carries out each step's actions, tells it what came of each, and asks again.
class Mover {
 public:
  Mover(const RolloutSettings& settings, const std::string& lineage)
      : settings_(settings), otherRollouts_(lineage), nodeMarks_(lineage) {}

  // Observes the cluster, then decides. Nothing is remembered of an action for being planned.
  Step next(const Snapshot& snapshot, const Drain& drain, Instant now, WallTime wallNow);
  void apply(const Action& action, const Outcome& outcome, Instant now);

 private:
  void applyEviction(const Evict& evict, const Outcome& outcome, Instant now);
  void noteMove(const std::string& workloadUid, int readyBeforeMove, Instant now);

  const RolloutSettings& settings_;
  OtherRollouts otherRollouts_;
  PodHistory history_;
  NodeMarksCache nodeMarks_;
  MoverMemory memory_;
};

}  // namespace snp
