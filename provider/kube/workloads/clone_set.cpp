// OpenKruise's CloneSet. It owns its pods directly, so there is no hash label to surge by. Its own surge, the
// label apps.kruise.io/specified-delete, deletes a pod past its budget. So its pods are evicted.
#include "kube/decode.h"
#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

void readUpdate(JsonView strategy, JsonView status, Controller& cloneSet) {
  const bool hasNewRevision = status["currentRevision"].text() != status["updateRevision"].text();
  if (!hasNewRevision || strategy["type"].text() == "OnDelete") return;
  const int updated = status["updatedReplicas"].count();
  const int toBeUpdated = status["expectedUpdatedReplicas"].count();
  const bool hasPartition = amountOr(strategy["partition"], {0}).roundedUp(cloneSet.replicas) > 0;
  // Even while it is paused, an evicted pod comes back at the new revision.
  const bool paused = strategy["paused"].flag();
  cloneSet.inCanary = paused || (hasPartition && (updated > 0 || toBeUpdated > 0));
  cloneSet.updating = cloneSet.inCanary || updated < toBeUpdated;

  const auto progress = status["conditions"].itemWith("type", "Progressing");
  const bool restsAtPartition = cloneSet.inCanary && updated >= toBeUpdated;
  cloneSet.stalled = paused || restsAtPartition || progress["reason"].text() == "ProgressDeadlineExceeded";
}

void readCloneSet(JsonView object, SpecPool& specs, Controller& cloneSet) {
  readTemplate(object["spec"], specs, cloneSet);
  readUpdate(object["spec"]["updateStrategy"], object["status"], cloneSet);
  const auto failure = object["status"]["conditions"].itemWith("type", "FailedScale");
  if (failure["status"].text() == "True") cloneSet.problem = decode::explanation(failure);
}

}  // namespace

WorkloadKind cloneSetKind() {
  return {"apps.kruise.io/v1alpha1", "CloneSet", "clonesets", {}, readCloneSet, true};
}

}  // namespace snp
