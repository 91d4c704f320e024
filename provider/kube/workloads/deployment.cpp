#include "kube/workloads/workload_kind.h"
#include "model/keys.h"

namespace snp {
namespace {

void readDeployment(JsonView object, SpecPool& specs, Controller& deployment) {
  const auto spec = object["spec"];
  const auto status = object["status"];
  readTemplate(spec, specs, deployment);
  deployment.updating = status["replicas"].count() > status["updatedReplicas"].count();
  const auto progress = status["conditions"].itemWith("type", "Progressing");
  deployment.stalled = spec["paused"].flag() || progress["reason"].text() == "ProgressDeadlineExceeded";
  deployment.recreate = spec["strategy"]["type"].text() == "Recreate";
  deployment.maxSurge = amountOr(spec["strategy"]["rollingUpdate"]["maxSurge"], {25, true});
}

}  // namespace

WorkloadKind deploymentKind() {
  return {"apps/v1",
          "Deployment",
          "deployments",
          {.builtIn = true, .hashLabel = keys::templateHash},
          readDeployment};
}

}  // namespace snp
