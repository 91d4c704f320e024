#include "plan/moving/stored_baselines.h"

#include <algorithm>

namespace snp {
namespace {

bool isOurs(const DrainView& view, const Node& node) {
  return markedBy(node) == view.drain.lineage || view.nodes[node.name].leaving;
}

bool isAnotherRollouts(const DrainView& view, const Node& node) {
  return view.otherRollouts.includes(markedBy(node)) && !isOurs(view, node);
}

std::optional<Baseline> storedOn(bool (*counts)(const DrainView&, const Node&), const DrainView& view,
                                 const std::string& workloadUid) {
  std::optional<Baseline> merged;
  const auto addStoredUnder = [&](const std::string& uid) {
    for (const auto& [node, stored] : view.nodes.baselinesOf(uid)) {
      if (merged == stored || !counts(view, *node)) continue;
      if (!merged) merged = stored;
      merge(*merged, stored);
    }
  };
  addStoredUnder(workloadUid);
  // A run that did not know the workload's kind has taken each of its ReplicaSets for a workload.
  for (const auto& uid : view.index.ownedBy(workloadUid)) {
    if (view.nodes.baselinesOf(uid).empty()) continue;
    const Controller* controller = lookUp(view.snapshot.controllers, workloadUid);
    if (controller != nullptr && !controller->traits.hashLabel.empty()) addStoredUnder(uid);
  }
  return merged;
}

}  // namespace

std::optional<Baseline> ourStoredBaseline(const DrainView& view, const std::string& workloadUid) {
  return storedOn(isOurs, view, workloadUid);
}

std::optional<Baseline> baselineOfOtherRollouts(const DrainView& view, const std::string& workloadUid) {
  if (view.otherRollouts.lineages().empty()) return std::nullopt;
  return storedOn(isAnotherRollouts, view, workloadUid);
}

void merge(Baseline& into, const Baseline& other) {
  const bool wasCrashing = into.wasCrashing() && other.wasCrashing();
  into.ready = std::max(into.ready, other.ready);
  into.broken &= other.broken;
  into.onlyShort = into.broken && !wasCrashing;
  into.customOwner |= other.customOwner;
  if (into.owner.empty()) into.owner = other.owner;
  into.restartsPerDay = std::max(into.restartsPerDay, other.restartsPerDay);
  into.lapsesPerDay = std::max(into.lapsesPerDay, other.lapsesPerDay);
}

}  // namespace snp
