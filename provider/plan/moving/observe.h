#pragma once

#include <vector>

#include "plan/moving/mover_memory.h"
#include "plan/moving/node_marks_cache.h"
#include "plan/moving/workload_status.h"

namespace snp {

// The workloads as they stand at one step. It points into the snapshot and into itself, so it is not copied.
struct Observation {
  Observation() = default;
  Observation(Observation&&) = default;

  Table<Workload> workloads;             // all of the cluster's, by uid
  std::vector<WorkloadStatus> statuses;  // of those that the drain touches, the highest priority first
  Baselines ofOtherRollouts;
  Names podsThatStay;  // uids of node-bound pods that came back after their eviction
};

// Looks at the cluster, and notes in `memory` the facts that later steps need. It decides nothing.
Observation observe(const DrainView& view, const NodeMarksCache& nodeMarks, MoverMemory& memory);

// How many pods the workload's owner wants.
int desiredPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known);
// How many ready pods the rollout must leave it with.
int requiredReadyPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known);

}  // namespace snp
