#pragma once

#include "cloud/cloud_findings.h"

namespace snp::codes {

inline constexpr FindingCode managementRefuses{"management-refuses", Consequence::impossible};
inline constexpr FindingCode clusterMissing{"cluster-missing", Consequence::notYet};
inline constexpr FindingCode managementPermissions{"management-permissions", Consequence::notYet};

}  // namespace snp::codes
