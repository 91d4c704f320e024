#pragma once

#include "model/finding.h"

// What Cloud::check() can find on several clouds, and how to read it.
namespace snp {
namespace codes {

inline constexpr FindingCode limitPools{"limit-pools", Consequence::impossible};
inline constexpr FindingCode limitEmptyPool{"limit-empty-pool", Consequence::impossible};
inline constexpr FindingCode instanceTypeUnknown{"instance-type-unknown", Consequence::impossible};
inline constexpr FindingCode instanceTypeZone{"instance-type-zone", Consequence::impossible};
inline constexpr FindingCode subnetUnknown{"subnet-unknown", Consequence::impossible};
inline constexpr FindingCode nameTooLong{"name-too-long", Consequence::impossible};
inline constexpr FindingCode limitAddresses{"limit-addresses", Consequence::impossible};
inline constexpr FindingCode poolRequired{"pool-required", Consequence::impossible};
inline constexpr FindingCode autoUpgrade{"auto-upgrade", Consequence::delay};

}  // namespace codes

// A quota or a limit blocks, which fewer pools or machines at a time could keep within.
inline bool exceedsCloudLimit(const Finding& finding) {
  return finding.blocks() && finding.code.name.starts_with("limit-");
}

// The cloud cannot make such a machine at all, so nothing is known of its size.
inline bool rejectsMachineType(const Finding& finding) {
  return finding.blocks() && finding.input.find("instanceType") != std::string::npos &&
         !exceedsCloudLimit(finding);
}

}  // namespace snp
