#pragma once

#include "cloud/cloud_findings.h"

namespace snp::codes {

inline constexpr FindingCode releaseTooOld{"release-too-old", Consequence::impossible};
inline constexpr FindingCode noInstanceProfile{"no-instance-profile", Consequence::delay};
inline constexpr FindingCode releaseAhead{"release-ahead", Consequence::notYet};

}  // namespace snp::codes
