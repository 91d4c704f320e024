#pragma once

#include <optional>
#include <vector>

#include "plan/moving/step.h"

namespace snp {

// The placeholder that keeps the workload's next pods off the leaving nodes, unless it stands already.
std::optional<Placeholder> missingPlaceholder(const Snapshot& snapshot, const Drain& drain,
                                              const Workload& workload);
// The lineage's placeholders that do not stand on one of `leaving`.
std::vector<RemovePlaceholder> stalePlaceholders(const Snapshot& snapshot, const std::string& lineage,
                                                 const Names& leaving);

}  // namespace snp
