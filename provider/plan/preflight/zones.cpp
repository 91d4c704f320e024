// A pool with fewer nodes than zones leaves some zone without one, and the cloud does not say which.
#include "base/text.h"
#include "model/keys.h"
#include "plan/preflight/analysis.h"
#include "plan/preflight/imagined_nodes.h"
#include "plan/scheduling/fit.h"

namespace snp::preflight {
namespace {

// By zone, the cluster as it would be if all new nodes came up there.
Table<std::unique_ptr<FitModel>> modelsByZone(const Analysis& analysis, const std::vector<std::string>& zones,
                                              Table<std::vector<Node>>& nodes) {
  PreflightInput everywhere = analysis.input;
  everywhere.expected.count = static_cast<int>(zones.size());
  Table<std::unique_ptr<FitModel>> models;
  for (const Node& node : imagineNodes(analysis.snapshot, everywhere)) {
    if (!analysis.snapshot.nodes.contains(node.name)) nodes[valueOf(node.labels, keys::zone)].push_back(node);
  }
  for (const auto& [zone, members] : nodes)
    models[zone] = std::make_unique<FitModel>(analysis.snapshot, analysis.closed, members);
  return models;
}

}  // namespace

void checkZones(Analysis& analysis) {
  const ExpectedNodes& expected = analysis.input.expected;
  if (!expected.forecast || analysis.input.mayGrow || expected.count == 0) return;
  const std::vector<std::string>& zones = expected.forecast->zones;
  if (expected.count >= std::ssize(zones)) return;
  Table<std::vector<Node>> nodes;
  const auto models = modelsByZone(analysis, zones, nodes);
  for (MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) {
      if (!isReplaced(*entry.workload, planned)) continue;
      std::vector<std::string> usable;
      for (const auto& [zone, model] : models) {
        if (!model->place(*planned.pod).isMismatch()) usable.push_back(zone);
      }
      // If fewer zones are of no use to it than there are nodes, one node must come up in a usable one.
      const bool isCertain = usable.empty() || std::ssize(zones) - std::ssize(usable) < expected.count;
      entry.dependsOnZone |= !usable.empty() && usable.size() < zones.size();
      if (isCertain) continue;
      analysis.report(
          entry, codes::zoneUnknown,
          fmt::format("it needs a node in {}, and nothing says which of {} the new pool's {} will be in",
                      listSome(usable), counted(std::ssize(zones), "zone"), counted(expected.count, "node")),
          "Give the pool as many nodes as it has zones, or only subnets of the zones that it needs.", "size");
    }
  }
}

}  // namespace snp::preflight
