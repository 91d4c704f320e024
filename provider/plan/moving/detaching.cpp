#include "plan/moving/detaching.h"

#include "model/detachment.h"
#include "model/keys.h"

namespace snp {

PodPatch detachPatch(const Workload& deployment, const Pod& pod, const std::string& lineage) {
  const Detachment note{lineage,
                        deployment.uid,
                        pod.controller ? pod.controller->uid : "",
                        valueOf(pod.labels, keys::templateHash),
                        deployment.controller->generation,
                        deployment.controller->replicas};
  // The owner reference gets the pod collected if the Deployment is deleted meanwhile.
  return {PodName::of(pod),
          {{keys::templateHash, std::nullopt}},
          {{keys::detached, note.text()}},
          OwnerReference{"apps/v1", "Deployment", deployment.name, deployment.uid}};
}

std::optional<PodPatch> reattachPatch(const Snapshot& snapshot, const Pod& pod) {
  const auto note = Detachment::of(pod);
  if (!note || pod.terminating() || !snapshot.controllers.contains(note->replicaSetUid)) return std::nullopt;
  return PodPatch{PodName::of(pod),
                  {{keys::templateHash, note->templateHash}},
                  {{keys::detached, std::nullopt}},
                  std::nullopt,
                  note->deploymentUid};
}

bool changedSinceDetached(const Workload& deployment, const Pod& pod) {
  const auto note = Detachment::of(pod);
  const Controller* controller = deployment.controller;
  if (!note || controller == nullptr || controller->generation == note->generation) return false;
  // Starting over each time that an autoscaler adds a replica might never end.
  return controller->replicas <= note->replicas || controller->updating;
}

}  // namespace snp
