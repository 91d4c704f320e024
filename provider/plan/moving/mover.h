#pragma once

#include <optional>
#include <string>

#include "model/settings.h"
#include "plan/moving/mover_memory.h"
#include "plan/moving/pod_history.h"
#include "plan/moving/step.h"
#include "plan/other_rollouts.h"

namespace snp {

// Empties nodes without costing any workload more than it allows. It only decides: the caller carries out
// each step's actions in order, tells it what came of them, and asks again. The caller may stop after any
// action, so no clock or allowance may rest on one that was only planned.
class Mover {
 public:
  Mover(const RolloutSettings& settings, const std::string& lineage)
      : settings_(settings), otherRollouts_(lineage) {}

  Step next(const Snapshot& snapshot, const Drain& drain, Instant now, WallTime wallNow);

  void evictionStarted(const PodName& pod);
  void evictionRefused(const PodName& pod, std::string message, bool byBudget, Instant now);
  void ownerWants(const OwnerReference& owner, std::optional<int> replicas);

 private:
  const RolloutSettings& settings_;
  OtherRollouts otherRollouts_;
  PodHistory history_;
  MoverMemory memory_;
};

}  // namespace snp
