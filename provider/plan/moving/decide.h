#pragma once

#include "plan/moving/observe.h"

namespace snp {

struct Decision {
  Step step;
  MoveTimers timers;  // as they stand after this step
};

// What to do next, and what is awaited. It changes nothing, so deciding again gives the same answer.
Decision decide(const DrainView& view, Observation seen, const NodeMarksCache& nodeMarks,
                const MoverMemory& memory);

}  // namespace snp
