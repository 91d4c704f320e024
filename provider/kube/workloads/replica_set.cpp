#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

void readReplicaSet(JsonView object, SpecPool& /*specs*/, Controller& replicaSet) {
  // An owner's old ReplicaSets can name claims that it no longer uses.
  if (!replicaSet.owner) readClaims(object["spec"], replicaSet);
}

}  // namespace

WorkloadKind replicaSetKind() {
  return {"apps/v1", "ReplicaSet", "replicasets", {.builtIn = true, .adoptsPods = true}, readReplicaSet};
}

}  // namespace snp
