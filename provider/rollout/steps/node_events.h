#pragma once

#include "kube/cluster.h"

namespace snp {

// The Event that says that the patch cordons or reopens its node, if it does.
std::optional<Event> cordonEvent(const Snapshot& snapshot, const NodePatch& patch);

}  // namespace snp
