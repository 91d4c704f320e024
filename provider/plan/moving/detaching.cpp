#include "plan/moving/detaching.h"

#include "model/detachment.h"
#include "model/keys.h"
#include "plan/traffic/traffic.h"

namespace snp {

PodPatch detachPatch(const Workload& workload, const Pod& pod, const std::string& lineage) {
  const Controller& controller = *workload.controller;
  const std::string label(workload.traits.hashLabel);
  const Detachment note{.lineage = lineage,
                        .workloadUid = workload.uid,
                        .replicaSetUid = pod.controller ? pod.controller->uid : "",
                        .templateHash = valueOf(pod.labels, label),
                        .generation = controller.generation,
                        .replicas = controller.replicas,
                        .hashLabel = label};
  // The owner reference gets the pod collected if the workload is deleted meanwhile.
  return {PodName::of(pod),
          {{label, std::nullopt}},
          {{keys::detached, note.text()}},
          OwnerReference{controller.apiVersion, controller.kind, controller.name, controller.uid}};
}

std::optional<PodPatch> reattachPatch(const Snapshot& snapshot, const Pod& pod) {
  const auto note = Detachment::of(pod);
  if (!note || pod.terminating() || !snapshot.controllers.contains(note->replicaSetUid)) return std::nullopt;
  PodPatch patch{PodName::of(pod),
                 {{note->hashLabel, note->templateHash}},
                 {{keys::detached, std::nullopt}},
                 std::nullopt,
                 note->workloadUid};
  restoreLabels(pod, patch);
  return patch;
}

bool changedSinceDetached(const Workload& workload, const Pod& pod) {
  const auto note = Detachment::of(pod);
  const Controller* controller = workload.controller;
  if (!note || controller == nullptr) return false;
  // A canary can begin with no edit, when its template is another object's.
  if (controller->generation == note->generation) return controller->inCanary;
  // Starting over each time that an autoscaler adds a replica might never end.
  return controller->replicas <= note->replicas || controller->updating;
}

}  // namespace snp
