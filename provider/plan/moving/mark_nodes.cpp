#include "plan/moving/mark_nodes.h"

#include <algorithm>

#include "model/keys.h"
#include "plan/moving/spread.h"
#include "plan/moving/stored_baselines.h"

namespace snp {
namespace {

// By leaving node, the baselines of its pods' workloads that it does not carry yet.
Table<Baselines> baselinesToStore(const DrainView& view, const Observation& seen, const MoverMemory& memory) {
  Table<Baselines> toStore;
  for (const auto& status : seen.statuses) {
    if (!status.keepsCount) continue;
    const std::string& uid = status.workload->uid;
    const Baseline& baseline = memory.workloads.at(uid).baseline;
    const auto& copies = view.nodes.baselinesOf(uid);
    const auto storeOn = [&](const std::string& name) {
      const NodeIndex::Entry& host = view.nodes[name];
      const auto stored = std::ranges::find(copies, host.node, &NodeIndex::StoredBaseline::node);
      if (host.leaving && (stored == copies.end() || stored->baseline != baseline))
        toStore[name][uid] = baseline;
    };
    for (const auto& toMove : status.podsToMove) storeOn(toMove.pod->node);
    for (const Pod* pod : status.stopping) storeOn(pod->node);
  }
  return toStore;
}

// By node. An operator may delete its PDB when we cordon, so record the protected pods in the cordon patch.
Table<Names> heldPodsToStore(const DrainView& view, const Observation& seen) {
  Table<Names> toStore;
  for (const auto& status : seen.statuses) {
    for (const auto& [pod, method, detached, state] : status.podsToMove) {
      if (method.heldByBudget && !view.nodes[pod->node].marks.heldPods.contains(pod->uid))
        toStore[pod->node].insert(pod->uid);
    }
  }
  return toStore;
}

// Our cordoned nodes hold back the replacements of another rollout's pods too.
bool awaitsReplacement(const DrainView& view, const MoverMemory& memory, const Workload& workload) {
  const auto* ours = lookUp(memory.workloads, workload.uid);
  const auto theirs = baselineOfOtherRollouts(view, workload.uid);
  if (ours == nullptr && !theirs) return false;
  // A member is awaited whether or not it is owed.
  if (ours != nullptr && ours->hasMembers) return true;
  const int owedByUs = ours != nullptr ? std::max(ours->baseline.ready, ours->readyBeforeMove) : 0;
  const int owed = std::max(owedByUs, theirs ? theirs->ready : 0);
  const bool surges = std::ranges::any_of(workload.pods, [](const Pod* pod) {
    return pod->annotations.contains(keys::detached) && !pod->terminating();
  });
  return surges || std::ranges::count_if(workload.pods, &Pod::serving) < owed;
}

std::optional<NodePatch> patchFor(const DrainView& view, const Node& node, const Baselines* toStore,
                                  const Labels* toHide, const Names* heldPods) {
  const bool leaving = view.nodes[node.name].leaving;
  if (!leaving && markedBy(node) != view.drain.lineage) return std::nullopt;
  NodeMarks marks = view.nodes[node.name].marks;
  marks.leaving |= leaving;
  marks.cordoned |= leaving;

  if (toStore != nullptr) {
    for (const auto& [uid, baseline] : *toStore) marks.baselines[uid] = baseline;
  }
  if (toHide != nullptr) marks.hiddenLabels.insert(toHide->begin(), toHide->end());
  if (heldPods != nullptr) marks.heldPods.insert(heldPods->begin(), heldPods->end());
  if (marks.outdated && !marks.leaving) {
    // A preference is not enough to keep another rollout's pods off the nodes of our later batches.
    marks.cordoned = !view.otherRollouts.nodes().empty();
    // A spread pod could not land on a node that lacks its topology label.
    if (!marks.cordoned) marks.hiddenLabels.clear();
  }
  return patchToward(node, view.drain.lineage, marks);
}

}  // namespace

std::vector<Action> markNodes(const DrainView& view, const Observation& seen, const MoverMemory& memory,
                              MoveTimers& timers) {
  std::vector<const Workload*> awaiting;
  for (const auto& uid : memory.heldBySpread) {
    const Workload* workload = lookUp(view.index.workloads(), uid);
    if (workload != nullptr && awaitsReplacement(view, memory, *workload)) awaiting.push_back(workload);
  }
  const Table<Labels> toHide = labelsToHide(view, awaiting, timers);
  const Table<Baselines> toStore = baselinesToStore(view, seen, memory);
  const Table<Names> held = heldPodsToStore(view, seen);
  Names names = seen.nodes;
  for (const auto& [name, pods] : held) names.insert(name);
  for (const auto& [name, labels] : toHide) names.insert(name);
  for (const auto& [name, baselines] : toStore) names.insert(name);

  std::vector<Action> patches;
  for (const auto& name : names) {
    const Node* node = lookUp(view.snapshot.nodes, name);
    if (node == nullptr) continue;
    if (auto patch = patchFor(view, *node, lookUp(toStore, name), lookUp(toHide, name), lookUp(held, name)))
      patches.emplace_back(std::move(*patch));
  }
  return patches;
}

}  // namespace snp
