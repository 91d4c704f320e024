#pragma once

#include <string>

#include "model/secret_inputs.h"
#include "model/settings.h"

namespace snp {

// The settings that going back needs, as JSON in the shape of the `rollout` input. It has no secret.
std::string settingsText(const RolloutSettings& settings, const SecretInputs& secrets = {});

}  // namespace snp
