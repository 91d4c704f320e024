#include "plan/moving/surplus.h"

#include <algorithm>

#include "model/detachment.h"
#include "plan/moving/detaching.h"
#include "plan/traffic/traffic.h"

namespace snp {
namespace {

// Such a peer may be ready for a moment only, so the pod is no sure surplus.
bool hasPeerCrashedSince(const Workload& workload, const Pod& pod) {
  return std::ranges::any_of(
      workload.pods, [&](const Pod* peer) { return peer != &pod && peer->lastExitAt >= pod.createdAt; });
}

std::vector<const Pod*> surplusOf(const Snapshot& snapshot, const Workload& workload,
                                  const std::string& lineage) {
  const Controller* controller = workload.controller;
  // During an update, its ReplicaSets share the replicas in a way that we cannot foresee.
  if (controller == nullptr || controller->updating || controller->inCanary) return {};
  std::vector<const Pod*> attached;
  int returning = 0;
  for (const Pod* pod : workload.pods) {
    if (pod->terminating() || !(pod->ready || pod->withdrawn)) continue;
    // A pod on a node that is down can still read Ready, and stands in for no other.
    const Node* node = lookUp(snapshot.nodes, pod->node);
    if (node == nullptr || !node->ready) return {};
    if (!Detachment::of(*pod)) {
      attached.push_back(pod);
    } else if (pod->ready && isDetachedBy(*pod, lineage) && reattachPatch(snapshot, *pod)) {
      ++returning;
    }
  }
  const int ready = static_cast<int>(attached.size()) + returning;
  const int surplus = std::clamp(ready - controller->replicas, 0, returning);
  // The ReplicaSet's own order: the unready first, then those that turned ready last.
  std::ranges::stable_sort(attached, std::greater<>(),
                           [](const Pod* pod) { return std::pair(pod->withdrawn, pod->readySince); });
  attached.resize(std::min(attached.size(), static_cast<size_t>(surplus)));
  std::erase_if(attached, [&](const Pod* pod) { return hasPeerCrashedSince(workload, *pod); });
  return attached;
}

}  // namespace

std::vector<SurplusPod> surplusToWithdraw(const Snapshot& snapshot, const RolloutSettings& settings,
                                          const std::string& lineage) {
  const auto isOurs = [&](const auto& entry) { return isDetachedBy(entry.second, lineage); };
  if (std::ranges::none_of(snapshot.pods, isOurs)) return {};
  const NamespaceIndex namespaces(snapshot);
  const Routing routing;
  const Traffic traffic(snapshot, namespaces, routing, settings);
  std::vector<SurplusPod> surplus;
  for (const auto& [uid, workload] : groupWorkloads(snapshot)) {
    for (const Pod* pod : surplusOf(snapshot, workload, lineage)) {
      // No budget is asked, since the workload keeps all of its replicas.
      if (traffic.choose({workload, *pod, {}}).way != Withdrawal::Way::readiness) continue;
      surplus.push_back({pod, std::min(traffic.delayFor(*pod), longestWithdrawalByReadiness)});
    }
  }
  return surplus;
}

}  // namespace snp
