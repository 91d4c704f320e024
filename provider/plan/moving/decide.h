#pragma once

#include "plan/moving/index/drain_totals.h"
#include "plan/moving/index/room.h"
#include "plan/moving/observe.h"

namespace snp {

struct Decision {
  std::vector<Action> actions;
  std::vector<WorkloadDecision> workloads;  // one for each that was observed
  MoveTimers timers;                        // the drain's, as they stand after this step
};

// What the observed workloads do next, and what they await. `others` sums up the rest. It changes nothing, so
// deciding again gives the same answer: what it reserves in `room`, it releases.
Decision decide(const DrainView& view, Observation seen, const MoverMemory& memory, const DrainTotals& others,
                Room& room);

}  // namespace snp
