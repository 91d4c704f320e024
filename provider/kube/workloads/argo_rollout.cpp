// Argo Rollouts' Rollout. Like a Deployment, it runs one ReplicaSet for each version.
#include <algorithm>

#include "base/text.h"
#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

// The controller adds the hash label to these Services' selectors, or to a mesh's subsets.
std::string routesByHash(JsonView strategy) {
  const auto canary = strategy["canary"];
  for (const auto name :
       {strategy["blueGreen"]["activeService"], canary["stableService"], canary["canaryService"]}) {
    if (!name.text().empty()) return "its Service " + name.text();
  }
  return canary["trafficRouting"].present() ? "its trafficRouting" : "";
}

// Whether only a person can take the update further.
bool isStalled(JsonView spec, JsonView status) {
  if (spec["paused"].flag() || status["phase"].text() == "Degraded") return true;
  const auto steps = spec["strategy"]["canary"]["steps"].items();
  const int step = status["currentStepIndex"].count(-1);
  const bool pauseIsTimed =
      step >= 0 && step < std::ssize(steps) && steps[step]["pause"]["duration"].present();
  const bool promotesItself = spec["strategy"]["blueGreen"]["autoPromotionEnabled"].flag(true);
  return std::ranges::any_of(status["pauseConditions"].items(), [&](JsonView pause) {
    const std::string reason = pause["reason"].text();
    const bool endsByItself =
        (reason == "CanaryPauseStep" && pauseIsTimed) || (reason == "BlueGreenPause" && promotesItself);
    return !endsByItself;
  });
}

void readUpdate(JsonView spec, JsonView status, Controller& rollout) {
  const int newPods = status["updatedReplicas"].count();
  const bool hasOldPods = status["replicas"].count() > newPods;
  const std::string stableHash = status["stableRS"].text();
  const bool promoted = stableHash.empty() || stableHash == status["currentPodHash"].text();
  const bool backAtStable = status["abort"].flag() && newPods == 0;
  // After a promotion or an abort, the other version's pods get traffic for a while longer.
  rollout.inCanary = !backAtStable && (!promoted || hasOldPods);
  rollout.stalled = rollout.inCanary && !status["abort"].flag() && isStalled(spec, status);
  const bool restarts =
      spec["restartAt"].present() && spec["restartAt"].time() != status["restartedAt"].time();
  rollout.updating = rollout.inCanary || restarts;
}

void readRollout(JsonView object, SpecPool& specs, Controller& rollout) {
  const auto spec = object["spec"];
  const auto status = object["status"];
  readTemplate(spec, specs, rollout);
  // Unlike other kinds, it stores this as text.
  rollout.observedGeneration = parseInteger(status["observedGeneration"].scalar()).value_or(0);
  // With a workloadRef, the selector may be the referenced Deployment's.
  if (!spec["selector"].present())
    rollout.selector = Selector::parse(status["selector"].text()).value_or(Selector());
  rollout.maxSurge = amountOr(spec["strategy"]["canary"]["maxSurge"], {25, true});
  rollout.routesByHash = routesByHash(spec["strategy"]);
  readUpdate(spec, status, rollout);
}

}  // namespace

WorkloadKind argoRolloutKind() {
  return {"argoproj.io/v1alpha1",
          "Rollout",
          "rollouts",
          {.hashLabel = "rollouts-pod-template-hash"},
          readRollout,
          true};
}

}  // namespace snp
