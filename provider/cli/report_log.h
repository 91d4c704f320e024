#pragma once

#include <string>

#include "rollout/record/record.h"

namespace snp::cli {

// The report's sections on the whole rollout that the run belongs to: its runs with their steps and holds,
// the workloads that we left short, and the checks' readings.
std::string logSections(const Record& record, const RunEntry& run);

// What the whole change has cost, if that run is part of it.
std::string receiptSection(const Record& record, const RunEntry& run);

}  // namespace snp::cli
