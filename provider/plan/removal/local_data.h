#pragma once

#include <optional>
#include <string>

#include "model/finding.h"
#include "model/settings.h"
#include "model/snapshot.h"
#include "plan/workload.h"

namespace snp {

// Persistent data that exists only on a node's own disk.

// The first of the pod's claims whose data is on the pod's node and nowhere else.
std::optional<std::string> claimKeptOnNodeOf(const Snapshot& snapshot, const Pod& pod);
// Whether one of its volumes lets the pod run on one node only.
bool isPinnedByVolume(const Snapshot& snapshot, const Pod& pod);

// The claims ("namespace/name") of local volumes whose data the user has given up.
Names claimsGivenUp(const Snapshot& snapshot, const RolloutSettings& settings);

struct DataCheck {
  Names leaving;
  // An override names a workload, whose pod may be gone by the time that its machine goes.
  Names givenUpEarlier;
  // The leaving nodes are new, so a volume whose node nobody knows is not on them.
  bool goingBack = false;
  bool lastNodes = false;  // no node remains that a replicated volume could move its copies to
};

// A blocker for each volume or folder whose data would go with the leaving nodes without the user's consent,
// whether a pod mounts it or not.
Findings checkLocalData(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check);
// The same, with what the user has given up.
Findings dataOn(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check);
// For each of the nodes that is known to hold data: whether the user has given all of that up.
Table<bool> nodesWithData(const Snapshot& snapshot, const RolloutSettings& settings, const Names& nodes);

Finding localVolumeFinding(const Workload& workload, const Consent& consent, std::string cause);
// `place` is "node a".
Finding localFilesFinding(const Workload& workload, const Consent& consent, const Folder& folder,
                          const std::string& place);

}  // namespace snp
