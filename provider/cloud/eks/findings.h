#pragma once

#include "cloud/cloud_findings.h"

namespace snp::codes {

inline constexpr FindingCode imageMismatch{"image-mismatch", Consequence::impossible};
inline constexpr FindingCode noGpuDriver{"no-gpu-driver", Consequence::delay};

}  // namespace snp::codes
