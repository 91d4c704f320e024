#include "plan/workload.h"

#include "model/detachment.h"
#include "model/keys.h"

namespace snp {
namespace {

Workload ledBy(const Controller& controller) {
  return {controller.uid,
          controller.kind,
          controller.ns,
          controller.name,
          &controller,
          {},
          controller.kind == "DaemonSet"};
}

// A pod that has just been reattached has no owner until its ReplicaSet notices.
const Controller* adopterOf(const Snapshot& snapshot, const Pod& pod) {
  if (!pod.labels.contains(keys::templateHash)) return nullptr;
  for (const auto& [uid, controller] : snapshot.controllers) {
    if (controller.kind == "ReplicaSet" && controller.ns == pod.ns && !controller.deleting &&
        controller.selector.matches(pod.labels)) {
      return &controller;
    }
  }
  return nullptr;
}

const Controller* controllerOf(const Snapshot& snapshot, const Pod& pod) {
  if (const auto detachment = Detachment::of(pod))
    return lookUp(snapshot.controllers, detachment->deploymentUid);
  const Controller* direct =
      pod.controller ? lookUp(snapshot.controllers, pod.controller->uid) : adopterOf(snapshot, pod);
  if (direct == nullptr || direct->kind != "ReplicaSet" || !direct->owner) return direct;
  const Controller* deployment = lookUp(snapshot.controllers, direct->owner->uid);
  return deployment != nullptr && deployment->kind == "Deployment" ? deployment : direct;
}

Workload workloadOf(const Snapshot& snapshot, const Pod& pod) {
  if (pod.annotations.contains(keys::mirror) || pod.labels.contains(keys::fence)) {
    return {pod.uid, "Pod", pod.ns, pod.name, nullptr, {}, true};
  }
  if (const Controller* controller = controllerOf(snapshot, pod)) return ledBy(*controller);
  if (!pod.controller) return {pod.uid, "Pod", pod.ns, pod.name};
  // Other projects have kinds of this name too, which likewise put a pod back on its node.
  const bool daemon = pod.controller->kind.ends_with("DaemonSet");
  return {pod.controller->uid, pod.controller->kind, pod.ns, pod.controller->name, nullptr, {}, daemon};
}

}  // namespace

Table<Workload> groupWorkloads(const Snapshot& snapshot) {
  Table<Workload> workloads;
  for (const auto& [key, pod] : snapshot.pods) {
    if (pod.finished()) continue;
    Workload workload = workloadOf(snapshot, pod);
    const std::string uid = workload.uid;
    workloads.try_emplace(uid, std::move(workload)).first->second.pods.push_back(&pod);
  }
  return workloads;
}

}  // namespace snp
