#pragma once

#include <algorithm>

#include "model/node.h"
#include "model/writes.h"

// What the API server makes of our patches.
namespace snp {

inline void edit(Labels& labels, const LabelEdits& edits) {
  for (const auto& [key, value] : edits) {
    if (value) {
      labels[key] = *value;
    } else {
      labels.erase(key);
    }
  }
}

inline void edit(Node& node, const NodePatch& patch) {
  edit(node.labels, patch.labels);
  edit(node.annotations, patch.annotations);
  node.unschedulable = patch.unschedulable.value_or(node.unschedulable);
  std::erase_if(node.taints,
                [&](const Taint& taint) { return std::ranges::count(patch.removeTaints, taint.key) > 0; });
  node.taints.insert(node.taints.end(), patch.addTaints.begin(), patch.addTaints.end());
}

}  // namespace snp
