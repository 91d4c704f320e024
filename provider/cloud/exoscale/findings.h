#pragma once

#include "cloud/cloud_findings.h"

namespace snp::codes {

inline constexpr FindingCode needsNewPool{"needs-new-pool", Consequence::impossible};
inline constexpr FindingCode nodesCannotTalk{"nodes-cannot-talk", Consequence::impossible};
inline constexpr FindingCode limitAntiAffinity{"limit-anti-affinity", Consequence::impossible};
inline constexpr FindingCode instanceTypeUnauthorized{"instance-type-unauthorized", Consequence::impossible};
inline constexpr FindingCode instanceTypeTooSmall{"instance-type-too-small", Consequence::impossible};
inline constexpr FindingCode noSecurityGroup{"no-security-group", Consequence::delay};
inline constexpr FindingCode nodesMayNotTalk{"nodes-may-not-talk", Consequence::delay};
inline constexpr FindingCode templatePinned{"template-pinned", Consequence::delay};

}  // namespace snp::codes
