#pragma once

#include <vector>

#include "plan/moving/observe.h"

namespace snp {

// The patches that give the nodes their cordons, baselines and hidden labels. `timers` are the drain's.
std::vector<Action> markNodes(const DrainView& view, const Observation& seen, const MoverMemory& memory,
                              MoveTimers& timers);

}  // namespace snp
