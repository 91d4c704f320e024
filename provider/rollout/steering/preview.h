#pragma once

#include <string>

#include "base/context.h"
#include "kube/cluster.h"
#include "model/finding.h"
#include "model/settings.h"

// What a preview says of how a rollout will be steered.
namespace snp {

// Tries each query and URL once. It runs no command.
Findings tryChecks(const Context& context, Cluster& cluster, const RolloutSettings& settings);
Findings checkWindow(const RolloutSettings& settings, WallTime now);
Findings checkEngineTimeout(const Context& context, const RolloutSettings& settings, Duration estimate);
// A replacement by the engine cannot end as held.
Findings checkSteersReplacement(const RolloutSettings& settings, WallTime now);

// Sentences on the steps, the checks and the hold. Empty if there are none.
std::string describeSteering(const RolloutSettings& settings, int oldNodes);

}  // namespace snp
