#pragma once

#include "model/finding.h"

// How to read what Cloud::check() found, whichever the cloud.
namespace snp {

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
