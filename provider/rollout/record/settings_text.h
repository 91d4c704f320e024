#pragma once

#include <string>

#include "model/settings.h"

namespace snp {

// The settings that going back needs, as JSON in the shape of the `rollout` input. It has no secret.
std::string settingsText(const RolloutSettings& settings);

}  // namespace snp
