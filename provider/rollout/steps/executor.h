#pragma once

#include <vector>

#include "plan/moving/mover.h"
#include "rollout/run.h"
#include "rollout/steps/shortfalls.h"

namespace snp {

// Carries out a step's actions side by side, and tells the mover what came of each. After an error no further
// one starts.
Result<> execute(Run& run, Mover& mover, Shortfalls& shortfalls, const std::vector<Action>& actions);

}  // namespace snp
