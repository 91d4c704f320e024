// Workloads that are in an update of their own, which a move waits for or has to work around.
#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/rules.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

// With its surge spent, the Deployment scales the old ReplicaSet down rather than refill it.
void checkStuckUpdate(Analysis& analysis, MovingWorkload& entry) {
  const Workload& workload = *entry.workload;
  const Controller& deployment = *workload.controller;
  if (!workload.canSurge() || !deployment.updating || deployment.inCanary) return;
  const bool podFails = std::ranges::any_of(workload.pods, [](const Pod* pod) { return isFailing(*pod); });
  const auto surge = std::ranges::find_if(entry.moves, [](const PlannedMove& planned) {
    return planned.surges() && planned.pod->serving() && !Detachment::of(*planned.pod);
  });
  if (isUpdateStuck(deployment, podFails) && surge != entry.moves.end() &&
      isSurgeUsedUp(deployment, entry.attached, 0, *surge->method))
    analysis.giveUpSurge(entry, updateHasUsedUpSurge);
}

// For a kind whose revisions we cannot tell apart: any pod that moves may come back with the broken template.
void checkBrokenTemplate(Analysis& analysis, const MovingWorkload& entry) {
  const Workload& workload = *entry.workload;
  const Controller& controller = *workload.controller;
  if (workload.canSurge() || !controller.updateRevision.empty() || !controller.updating || entry.serving == 0)
    return;
  const auto failing = std::ranges::find_if(workload.pods, [](const Pod* pod) { return isFailing(*pod); });
  if (failing == workload.pods.end() || std::ranges::none_of(entry.moves, &PlannedMove::stopsFirst)) return;
  analysis.report(
      entry, codes::stuckUpdate,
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
  analysis.report(
      workload,
      canaryFinding(workload, stalled ? codes::canaryInProgress : codes::canaryRunning,
                    fmt::format("its pods move only after its canary, {}",
                                stalled ? "which will not end by itself"
                                        : fmt::format("and the rollout stops after {} without progress",
                                                      formatDuration(analysis.settings.timeout)))));
}

// Kubernetes' own controllers catch up within a moment. One that was installed can be gone.
void checkReconciled(Analysis& analysis, const MovingWorkload& entry) {
  const Controller& controller = *entry.workload->controller;
  if (controller.traits.builtIn || controller.hasSeenLastEdit()) return;
  analysis.report(entry, codes::notReconciled,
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
