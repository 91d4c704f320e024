#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "plan/removal/local_data.h"
#include "plan/wait.h"

// Volumes that a store replicates across the nodes' disks. A machine goes only when each volume that it has a
// copy of has all its copies, healthy, on nodes that stay.
namespace snp {

// None once that is so. Volumes whose data the user has given up do not count.
std::optional<Wait> awaitCopies(const Snapshot& snapshot, const RolloutSettings& settings,
                                const DataCheck& check);

// Whether that can come about, with so many nodes to take the copies.
Findings checkCopies(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check,
                     int nodesLeft);

}  // namespace snp
