#pragma once

#include "model/settings.h"
#include "resource/value.h"

// The `rollout` input, once it has passed the schema.
namespace snp {

// What is absent or unknown has its default.
RolloutSettings settingsOf(JsonView rollout);
// What the schema cannot say.
InputProblems rolloutProblems(const Json& rollout);

}  // namespace snp
