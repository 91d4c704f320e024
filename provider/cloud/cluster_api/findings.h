#pragma once

#include "cloud/cloud_findings.h"

namespace snp::codes {

inline constexpr FindingCode clusterPaused{"cluster-paused", Consequence::notYet};
inline constexpr FindingCode templateMissing{"template-missing", Consequence::notYet};

inline constexpr FindingCode healthCheckLost{"health-check-lost", Consequence::lostSetting};

}  // namespace snp::codes
