#pragma once

#include <optional>
#include <string>

#include "model/finding.h"
#include "model/settings.h"
#include "model/snapshot.h"

namespace snp {

// Persistent data that exists only on a node's own disk.

// The first of the pod's claims whose data is on the pod's node and nowhere else.
std::optional<std::string> claimKeptOnNodeOf(const Snapshot& snapshot, const Pod& pod);
// Whether one of its volumes lets the pod run on one node only.
bool isPinnedByVolume(const Snapshot& snapshot, const Pod& pod);

// The claims ("namespace/name") of local volumes whose data the user has given up.
Names claimsGivenUp(const Snapshot& snapshot, const RolloutSettings& settings);

struct DataCheck {
  const Names& leaving;
  // An override names a workload, whose pod may be gone by the time that its machine goes.
  Names givenUpEarlier;
  // The leaving nodes are new, so a volume whose node nobody knows is not on them.
  bool goingBack = false;
};

// A blocker for each volume whose data would go with the leaving nodes, whether a pod mounts it or not.
Findings checkLocalData(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check);

Finding dataLossFinding(const std::string& ns, const std::string& workload, std::string cause);

}  // namespace snp
