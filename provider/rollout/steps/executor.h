#pragma once

#include <vector>

#include "plan/moving/mover.h"
#include "rollout/run.h"

namespace snp {

// Carries out a step's actions in order, and tells the mover what came of them.
Result<> execute(Run& run, Mover& mover, const std::vector<Action>& actions);

}  // namespace snp
