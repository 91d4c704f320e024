#pragma once

#include <vector>

#include "plan/preflight/preflight.h"

namespace snp {

// For a label whose value on a new node is not known. No label can have this one, so no selector names it.
inline constexpr const char* unknownLabelValue = "(new)";

// The keys of the leaving nodes' labels that neither their pool nor their kubelet has set.
struct AddedLabels {
  Names lost;      // someone gave them to some of the nodes
  Names doubtful;  // a DaemonSet or a boot script may give them to new nodes too
};

AddedLabels addedLabels(const Snapshot& snapshot, const PreflightInput& input);

// The nodes to add to a FitModel: the expected ones, each modelled on a leaving node, and those that this
// lineage has marked but that are to stay, as they will be without its marks.
std::vector<Node> imagineNodes(const Snapshot& snapshot, const PreflightInput& input);

}  // namespace snp
