#pragma once

#include <optional>

#include "model/finding.h"
#include "model/pool.h"

namespace snp {

// Where the new nodes come from.
enum class Succession { samePool, newPool };

// What becomes of the settings that the pool has and the program never named, when its nodes are replaced.
// `previous` is the last applied spec: to drop a setting from that is to ask for its loss.
Findings checkUnnamedSettings(const Pool& old, const PoolSpec& spec, const std::optional<PoolSpec>& previous,
                              Succession succession);

}  // namespace snp
