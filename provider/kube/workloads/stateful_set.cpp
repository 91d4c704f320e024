#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

void readStatefulSet(JsonView object, SpecPool& specs, Controller& statefulSet) {
  const auto spec = object["spec"];
  const auto status = object["status"];
  for (const auto claim : spec["volumeClaimTemplates"].items())
    statefulSet.claimTemplates.push_back(claim["metadata"]["name"].text());
  readTemplate(spec, specs, statefulSet);
  const auto strategy = spec["updateStrategy"];
  const bool waitsByDesign =
      strategy["type"].text() == "OnDelete" || strategy["rollingUpdate"]["partition"].count() > 0;
  // updatedReplicas also leaves out a pod that is merely terminating, so the revisions must differ too.
  statefulSet.updating = !waitsByDesign &&
                         status["currentRevision"].text() != status["updateRevision"].text() &&
                         status["replicas"].count() > status["updatedReplicas"].count();
  statefulSet.currentRevision = status["currentRevision"].text();
  statefulSet.updateRevision = status["updateRevision"].text();
  statefulSet.partition =
      int64_t{spec["ordinals"]["start"].count()} + strategy["rollingUpdate"]["partition"].count();
  // With this strategy and no details, the controller takes the pods that it has yet to update for a
  // partition.
  if (strategy["type"].text() == "RollingUpdate" && !strategy["rollingUpdate"].present())
    statefulSet.partition += status["currentReplicas"].count();
  statefulSet.ordered = spec["podManagementPolicy"].text() != "Parallel";
}

}  // namespace

WorkloadKind statefulSetKind() {
  return {
      "apps/v1", "StatefulSet", "statefulsets", {.builtIn = true, .keepsPodNames = true}, readStatefulSet};
}

}  // namespace snp
