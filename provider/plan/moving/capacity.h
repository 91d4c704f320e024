#pragma once

#include "plan/moving/turn.h"

// How many ready pods a workload must keep.
namespace snp {

// What its owner asks for.
int desiredPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known);
// What the rollout must leave it with: as many as before, unless it wants fewer now.
int owedPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known);
// What it must have before another pod is taken out. For readyTimeout after a move, that is as many as it had
// when the move began, which can be more than it is owed.
int podsToKeep(Turn& turn);
// What its ReplicaSet has too many of, and is about to delete past any budget.
int surplusPods(const WorkloadStatus& status);

inline int desiredPods(const Turn& turn) {
  return desiredPods(turn.status, turn.memory);
}

}  // namespace snp
