#pragma once

#include <vector>

#include "fleet/report.h"
#include "rollout/inventory.h"
#include "rollout/record/record.h"

// Holds a pool against its record. Does no I/O.
namespace snp::fleet {

PoolView viewInCloud(const Record& record, const Inventory& inventory, const Snapshot& snapshot,
                     WallTime now);
PoolView viewByNodes(const Record& record, const Snapshot& snapshot);

// Whether a record whose pool is gone only tells of the past.
bool isHistory(const Record& record, const std::vector<Pool>& pools);
// The same with no cloud to ask: its owner has finished a later pool.
bool isHistory(const Record& record, const std::vector<Record>& records);

}  // namespace snp::fleet
