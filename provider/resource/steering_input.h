#pragma once

#include "model/settings.h"
#include "resource/value.h"

// The part of the `rollout` input that steers: steps, hold, checks, hooks, notify and window.
namespace snp {

// Leaves out what is unknown.
void readSteering(JsonView rollout, RolloutSettings& settings);
InputProblems steeringProblems(const Json& rollout);

}  // namespace snp
