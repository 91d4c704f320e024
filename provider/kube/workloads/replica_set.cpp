#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

void readReplicaSet(JsonView object, SpecPool& specs, Controller& replicaSet) {
  // An owner's old ReplicaSets have templates that it no longer uses.
  if (!replicaSet.owner) readTemplate(object["spec"], specs, replicaSet);
}

}  // namespace

WorkloadKind replicaSetKind() {
  return {"apps/v1", "ReplicaSet", "replicasets", {.builtIn = true, .adoptsPods = true}, readReplicaSet};
}

}  // namespace snp
