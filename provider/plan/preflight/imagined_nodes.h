#pragma once

#include <vector>

#include "plan/preflight/preflight.h"

namespace snp {

// The nodes to add to a FitModel: the expected ones, each modelled on a leaving node, and those that this
// lineage has marked but that are to stay, as they will be without its marks.
std::vector<Node> imagineNodes(const Snapshot& snapshot, const PreflightInput& input);

}  // namespace snp
