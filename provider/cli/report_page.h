#pragma once

#include <string>

#include "rollout/record/record.h"

namespace snp::cli {

// The page for the record's last rollout, or for its last run if it has no timeline.
Result<std::string> reportPage(const Record& record);

}  // namespace snp::cli
