#pragma once

#include <optional>
#include <string>

#include "fleet/report.h"
#include "model/finding.h"

namespace snp::fleet {

// A change of a gate's version or triggers.
struct GatedChange {
  std::string id;  // what an approval names
  std::string stage;
  std::optional<Version> version;  // none: only the triggers change
  bool driftBlocks = true;
};

// Does no I/O. The change may pass if no finding blocks.
Findings judge(const GatedChange& change, const Report& report, WallTime now);

}  // namespace snp::fleet
