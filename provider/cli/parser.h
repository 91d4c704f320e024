#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace snp::cli {

struct Parsed {
  const Command* command = nullptr;  // null: the user asked for `help`
  Arguments arguments;
  std::string help;
};

Result<Parsed> parse(const std::vector<Command>& known, const std::vector<std::string>& words);

}  // namespace snp::cli
