#pragma once

#include <vector>

#include "cli/command.h"
#include "model/settings.h"

// The `rollout` input, as flags.
namespace snp::cli {

// Adds those that decide how a pod moves, and how fast.
std::vector<Option> withPaceFlags(std::vector<Option> options);
// And those that decide when it has failed.
std::vector<Option> withRolloutFlags(std::vector<Option> options);
// Adds all of them.
std::vector<Option> withSteeringFlags(std::vector<Option> options);

// Checked by the schema, as a resource's input is. An error names the flag. What no flag sets comes from
// `recorded`, which is a record's settings.
Result<RolloutSettings> settingsFrom(const Arguments& arguments, const std::string& recorded = "");

}  // namespace snp::cli
