#pragma once

#include <string>
#include <vector>

#include "rollout/record/record.h"

namespace snp::cli {

// By lineage, the nodes that carry its label or marks although it has no record.
Table<std::vector<std::string>> nodesWithoutRecord(const std::vector<Record>& records,
                                                   const Snapshot& snapshot);

}  // namespace snp::cli
