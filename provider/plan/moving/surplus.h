#pragma once

#include <string>
#include <vector>

#include "model/settings.h"
#include "model/snapshot.h"

namespace snp {

// A replacement that its ReplicaSet will have too many once our detached pods are back.
struct SurplusPod {
  const Pod* pod;
  Duration delay;  // how long it has to be out of its Services first
};

// Those that can be withdrawn by their Ready condition, or are so already. They point into the snapshot.
std::vector<SurplusPod> surplusToWithdraw(const Snapshot& snapshot, const RolloutSettings& settings,
                                          const std::string& lineage);

}  // namespace snp
