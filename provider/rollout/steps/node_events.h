#pragma once

#include "kube/cluster.h"

namespace snp {

// Patches a node, and leaves an Event on it if that cordoned or reopened it.
Result<> patchAndAnnounce(Cluster& cluster, const NodePatch& patch);

}  // namespace snp
