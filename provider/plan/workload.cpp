#include "plan/workload.h"

#include <algorithm>

#include "model/detachment.h"
#include "model/keys.h"

namespace snp {
namespace {

// A pod that has just been reattached has no owner until its ReplicaSet notices.
const Controller* adopterOf(const Snapshot& snapshot, const Pod& pod) {
  const auto isHashLabel = [](const auto& label) { return label.first.ends_with(keys::templateHash); };
  if (std::ranges::none_of(pod.labels, isHashLabel)) return nullptr;
  for (const auto& [uid, controller] : snapshot.controllers) {
    if (controller.traits.adoptsPods && controller.ns == pod.ns && !controller.deleting &&
        controller.selector.matches(pod.labels)) {
      return &controller;
    }
  }
  return nullptr;
}

const Controller* controllerOf(const Snapshot& snapshot, const Pod& pod) {
  if (const auto detachment = Detachment::of(pod)) {
    const Controller* leader = lookUp(snapshot.controllers, detachment->workloadUid);
    // This run's role may not see the kind that an earlier run's did.
    return leader != nullptr ? leader : lookUp(snapshot.controllers, detachment->replicaSetUid);
  }
  const Controller* direct = directControllerOf(snapshot, pod);
  return direct != nullptr ? &leaderOf(snapshot, *direct) : nullptr;
}

// Whether they are alike in all that Workload::of() reads.
bool areReplicas(const Pod& a, const Pod& b) {
  return a.controller && b.controller && a.controller->uid == b.controller->uid && a.labels == b.labels &&
         a.annotations.empty() && b.annotations.empty() && !a.labels.contains(keys::placeholder);
}

}  // namespace

const Controller* directControllerOf(const Snapshot& snapshot, const Pod& pod) {
  return pod.controller ? lookUp(snapshot.controllers, pod.controller->uid) : adopterOf(snapshot, pod);
}

Pod replacementFor(const Pod& pod) {
  Pod replacement = pod;
  replacement.deletedAt.reset();
  if (const auto note = Detachment::of(pod)) replacement.labels.edit()[note->hashLabel] = note->templateHash;
  return replacement;
}

const Controller& leaderOf(const Snapshot& snapshot, const Controller& controller) {
  const bool mayBeLed = controller.traits.adoptsPods && controller.owner;
  const Controller* owner = mayBeLed ? lookUp(snapshot.controllers, controller.owner->uid) : nullptr;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): both are in the snapshot
  return owner != nullptr && !owner->traits.hashLabel.empty() ? *owner : controller;
}

const Labels& Workload::podLabels() const {
  static const Labels none;
  if (!pods.empty()) return pods.front()->labels.all();
  return controller != nullptr ? controller->podLabels : none;
}

Workload Workload::ledBy(const Controller& controller) {
  return {.uid = controller.uid,
          .kind = controller.kind,
          .ns = controller.ns,
          .name = controller.name,
          .controller = &controller,
          .staysOnNode = controller.traits.perNode,
          .traits = controller.traits};
}

Workload Workload::of(const Snapshot& snapshot, const Pod& pod) {
  const bool partOfNode = pod.annotations.contains(keys::mirror) || pod.labels.contains(keys::placeholder);
  // Such a controller's replicas are its ReplicaSets' pods. This is one that those have started, as Flink's
  // do.
  if (pod.controller && !pod.controller->traits.hashLabel.empty() && !Detachment::of(pod)) {
    const OwnerReference& owner = *pod.controller;
    return {.uid = owner.uid + "-own", .kind = owner.kind, .ns = pod.ns, .name = owner.name};
  }
  if (const Controller* controller = partOfNode ? nullptr : controllerOf(snapshot, pod))
    return ledBy(*controller);
  if (partOfNode || !pod.controller)
    return {.uid = pod.uid,
            .kind = "Pod",
            .ns = pod.ns,
            .name = pod.name,
            .staysOnNode = partOfNode,
            .bare = true};
  const OwnerReference& owner = *pod.controller;
  return {.uid = owner.uid,
          .kind = owner.kind,
          .ns = pod.ns,
          .name = owner.name,
          .staysOnNode = owner.traits.perNode,
          .traits = owner.traits,
          .bare = owner.kind == "Pod"};
}

Table<Workload> groupWorkloads(const Snapshot& snapshot) {
  Table<Workload> workloads;
  Workload* last = nullptr;
  for (const auto& [key, pod] : snapshot.pods) {
    if (pod.finished()) continue;
    // Replicas follow each other, since their names start alike.
    if (last == nullptr || !areReplicas(*last->pods.back(), pod)) {
      Workload workload = Workload::of(snapshot, pod);
      const std::string uid = workload.uid;
      last = &workloads.try_emplace(uid, std::move(workload)).first->second;
    }
    last->pods.push_back(&pod);
  }
  return workloads;
}

}  // namespace snp
