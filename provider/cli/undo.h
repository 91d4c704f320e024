#pragma once

#include "cli/command.h"

namespace snp::cli {

// Takes back the unfinished work of this name or lineage. With none given, there must be only one.
Result<Exit> undo(const Invocation& call, const std::optional<std::string>& name, bool aborts = false);

}  // namespace snp::cli
