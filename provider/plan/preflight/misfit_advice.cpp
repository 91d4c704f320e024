#include "plan/preflight/misfit_advice.h"

#include "model/keys.h"

namespace snp::preflight {

using Obstacle = Fit::Obstacle;

std::string wayPast(Obstacle obstacle, const PodSpec& spec, const ExpectedNodes& expected) {
  for (const auto& key : expected.forecast ? expected.forecast->perPoolLabels : Names{}) {
    if (obstacle != Obstacle::nodeLabels || !spec.selectsOn(key)) continue;
    return fmt::format("Each new pool has another {}. Select on {}={} instead, which outlives replacements.",
                       key, keys::pool, expected.logicalName);
  }
  switch (obstacle) {
    case Obstacle::nodeLabels:
      return "Give the new nodes that label, or change the pod's selector.";
    case Obstacle::taint:
      return "Remove the taint, or let the pod tolerate it.";
    case Obstacle::volume:
      return "Keep a node where the volume is, or move its data.";
    case Obstacle::resources:
      return moreRoom;
    case Obstacle::noNode:
    case Obstacle::hostPort:
      return "Add nodes.";
    default:
      return "Add nodes or zones, or relax the pod's rule.";
  }
}

const char* inputBehind(Obstacle obstacle) {
  if (obstacle == Obstacle::nodeLabels) return "labels";
  return obstacle == Obstacle::taint ? "taints" : "";
}

}  // namespace snp::preflight
