#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

void readReplicationController(JsonView object, SpecPool& specs, Controller& controller) {
  readTemplate(object["spec"], specs, controller);
  // Its selector is a plain map.
  controller.selector = Selector::of(object["spec"]["selector"].textMap());
}

}  // namespace

WorkloadKind replicationControllerKind() {
  return {"v1", "ReplicationController", "replicationcontrollers", {}, readReplicationController};
}

}  // namespace snp
