#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace snp::cli {

// A script for bash, zsh or fish, which completes these commands and their options.
Result<std::string> completionScript(const std::string& shell, const std::vector<Command>& known);

}  // namespace snp::cli
