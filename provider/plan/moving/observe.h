#pragma once

#include <list>
#include <vector>

#include "plan/moving/mover_memory.h"
#include "plan/moving/workload_status.h"

namespace snp {

// The workloads that are due, as they stand at one step. It points into the snapshot and into itself, so it
// is not copied.
struct Observation {
  Observation() = default;
  Observation(Observation&&) = default;

  std::vector<WorkloadStatus> statuses;  // of those that the drain concerns, the highest priority first
  std::list<Workload> podless;           // those of them that have no pod, and so are not in the index
  Names nodes;                           // whose marks may be out of date
  bool paused = false;                   // no new move may start
};

// Looks at these workloads, and notes in `memory` the facts that later steps need. It decides nothing.
Observation observe(const DrainView& view, const Names& workloadUids, MoverMemory& memory);

// Whether the workload shows that pods come up on the new nodes.
bool provesNewNodes(const DrainView& view, const MoverMemory& memory, const std::string& workloadUid);

}  // namespace snp
