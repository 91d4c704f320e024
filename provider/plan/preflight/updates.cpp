// Workloads that are in an update of their own, which a move waits for or has to work around.
#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/moving/pod_history.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

// With its surge spent, the Deployment scales the old ReplicaSet down rather than refill it.
void checkStuckUpdate(Analysis& analysis, MovingWorkload& entry) {
  const Workload& workload = *entry.workload;
  const Controller& deployment = *workload.controller;
  if (!workload.canSurge() || !deployment.updating || deployment.inCanary) return;
  const bool isStuck = deployment.stalled ||
                       std::ranges::any_of(workload.pods, [](const Pod* pod) { return isFailing(*pod); });
  const int most = deployment.replicas + deployment.maxSurge.roundedUp(deployment.replicas);
  const auto surge = std::ranges::find_if(entry.moves, [](const PlannedMove& planned) {
    return planned.move == Move::surge && planned.pod->serving() && !Detachment::of(*planned.pod);
  });
  if (!isStuck || entry.attached < most || surge == entry.moves.end()) return;
  const Method& method = *surge->method;
  if (method.chosenByUser && method.move == Move::surge) return;
  if (entry.serving > 1 || method.allowGap)
    return analysis.giveUpSurge(entry, "its stuck update has used up its maxSurge");
  analysis.report(workload, Severity::blocker, "stuck-update",
                  fmt::format("it is stuck in an update with one ready pod, and its {} use up its maxSurge",
                              counted(entry.attached, "pod")),
                  fmt::format("Finish or undo the update (kubectl rollout undo), or {}.",
                              overrideHint(workload, "move: evict")),
                  "rollout.overrides");
}

// Each pod that moves comes back with the template that does not work.
void checkBrokenTemplate(Analysis& analysis, const MovingWorkload& entry) {
  const Workload& workload = *entry.workload;
  if (workload.canSurge() || !workload.controller->updating || entry.serving == 0) return;
  const auto failing = std::ranges::find_if(workload.pods, [](const Pod* pod) { return isFailing(*pod); });
  if (failing == workload.pods.end() || std::ranges::none_of(entry.moves, &PlannedMove::stopsFirst)) return;
  analysis.report(
      workload, Severity::warning, "stuck-update",
      fmt::format("it is stuck in an update ({}: {}), and a pod that moves may come back as broken",
                  (*failing)->name, (*failing)->reason()),
      "Finish or undo the update first.");
}

void checkCanary(Analysis& analysis, const MovingWorkload& entry) {
  const auto isHeld = [](const PlannedMove& planned) {
    return planned.method->awaitsCanary && planned.pod->ready;
  };
  if (std::ranges::none_of(entry.moves, isHeld)) return;
  const Workload& workload = *entry.workload;
  const bool stalled = workload.controller->stalled;
  analysis.report(workload, stalled ? Severity::blocker : Severity::warning, "canary-in-progress",
                  fmt::format("its pods move only after its canary, {}",
                              stalled ? "which will not end by itself"
                                      : fmt::format("and the rollout stops after {} without progress",
                                                    formatDuration(analysis.settings.timeout))),
                  wayPastCanary(workload), "rollout.overrides");
}

// Kubernetes' own controllers catch up within a moment. One that was installed can be gone.
void checkReconciled(Analysis& analysis, const MovingWorkload& entry) {
  const Controller& controller = *entry.workload->controller;
  if (controller.traits.builtIn || controller.observedGeneration >= controller.generation) return;
  analysis.report(*entry.workload, Severity::warning, "not-reconciled",
                  "its controller has not acted on its last edit, and its pods move only once it has",
                  fmt::format("Check that the controller for the kind {} runs.", controller.kind));
}

}  // namespace

void checkUpdates(Analysis& analysis) {
  for (MovingWorkload& entry : analysis.moving) {
    if (entry.workload->controller == nullptr) continue;
    checkStuckUpdate(analysis, entry);
    checkBrokenTemplate(analysis, entry);
    checkCanary(analysis, entry);
    checkReconciled(analysis, entry);
  }
}

}  // namespace snp::preflight
