#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

std::string gapOf(const MovingWorkload& entry, const PlannedMove& planned) {
  const Pod& pod = *planned.pod;
  if (!pod.serving() || planned.method->nodeBound) return {};
  if (planned.move == Move::leave) return fmt::format("its pod {} will stop with its machine", pod.name);
  if (entry.serving > 1 || !planned.stopsFirst() || pod.spec->runsToCompletion) return {};
  if (planned.method->guarded) {
    return "its only ready pod is guarded by an operator or a webhook, which may never let it go; if it "
           "does, none serves for a while";
  }
  return entry.workload->bare ? "it will be evicted, and nothing will start it again"
                              : "its only ready pod must stop before its replacement starts";
}

void checkGap(Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  const Method& method = *planned.method;
  const std::string gap = method.blocker ? "" : gapOf(entry, planned);
  if (gap.empty()) return;
  const bool refused = analysis.settings.requireZeroDowntime && !method.allowGap;
  const char* cure = planned.move == Move::leave ? "Let it move" : "Run a second replica";
  analysis.report(*entry.workload, refused ? Severity::blocker : Severity::warning, "gap", gap,
                  refused ? fmt::format("{}, or {}.", cure, overrideHint(*entry.workload, "allowGap: true"))
                          : fmt::format("{} to avoid the gap.", cure),
                  refused ? "rollout.requireZeroDowntime" : "");
}

void checkWait(Analysis& analysis, const Workload& workload, const PlannedMove& planned) {
  if (planned.move != Move::wait) return;
  const Pod& pod = *planned.pod;
  const std::string timeout = formatDuration(analysis.settings.timeout);
  if (const auto& after = planned.method->evictAfter) {
    const bool tooLate = *after > analysis.settings.timeout;
    analysis.report(
        workload, tooLate ? Severity::warning : Severity::note, "waited-for",
        fmt::format("its pod {} is waited for, and evicted after {}", pod.name, formatDuration(*after)),
        tooLate ? fmt::format("Raise rollout.timeout, which is {}.", timeout) : "");
    return;
  }
  const bool ends = pod.spec->runsToCompletion;
  analysis.report(workload, ends ? Severity::note : Severity::warning, "waited-for",
                  fmt::format("its pod {} is waited for{}; the rollout stops after {} without progress",
                              pod.name, ends ? " until it ends" : ", but will not end by itself", timeout),
                  fmt::format("To bound the wait, {}.", overrideHint(workload, "evictAfter: 30m")));
}

void checkGrace(Analysis& analysis, const Workload& workload, const PlannedMove& planned) {
  const Duration grace = planned.pod->spec->gracePeriod;
  if (grace <= analysis.settings.timeout || !(planned.needsEviction() || planned.stopsFirst())) return;
  analysis.report(workload, Severity::warning, "long-grace",
                  fmt::format("a pod may take {} to stop, and the rollout stops after {} without progress",
                              formatDuration(grace), formatDuration(analysis.settings.timeout)),
                  "Raise rollout.timeout if it needs that long.", "rollout.timeout");
}

void checkDown(Analysis& analysis, const MovingWorkload& entry) {
  const PlannedMove& first = entry.moves.front();
  if (entry.serving > 0 || first.move == Move::wait || first.move == Move::leave) return;
  const std::string& problem = first.pod->problem;
  analysis.report(*entry.workload, Severity::note, "already-down",
                  "it has no ready pod" + (problem.empty() ? "" : " (" + problem + ")"),
                  "Its pods move, and are not waited for.");
}

void checkOrder(Analysis& analysis, const MovingWorkload& entry) {
  const Workload& workload = *entry.workload;
  if (workload.controller == nullptr || !workload.controller->ordered) return;
  int64_t highest = -1;
  for (const PlannedMove& planned : entry.moves) {
    if (planned.stopsFirst()) highest = std::max(highest, planned.pod->ordinal());
  }
  for (const Pod* pod : workload.pods) {
    if (pod->ready || analysis.input.leaving.contains(pod->node) || pod->ordinal() >= highest) continue;
    analysis.report(
        workload, Severity::warning, "ordered-unready",
        fmt::format("its pod {} is not ready, and until it is, the StatefulSet starts no later pod again",
                    pod->name),
        "Mend that pod first.");
  }
}

// With its surge spent, the Deployment scales the old ReplicaSet down rather than refill it.
void checkUpdate(Analysis& analysis, const MovingWorkload& entry) {
  if (!entry.workload->canSurge() || entry.workload->controller->inCanary || entry.serving != 1) return;
  const Controller& deployment = *entry.workload->controller;
  const int most = deployment.replicas + deployment.maxSurge.roundedUp(deployment.replicas);
  if (!deployment.updating || !deployment.stalled || entry.attached < most) return;
  if (std::ranges::none_of(entry.moves, [](const PlannedMove& d) {
        return d.move == Move::surge && d.pod->serving() && !Detachment::of(*d.pod);
      })) {
    return;
  }
  analysis.report(*entry.workload, Severity::blocker, "stuck-update",
                  fmt::format("it is stuck in an update with one ready pod, and its {} use up its maxSurge",
                              counted(entry.attached, "pod")),
                  fmt::format("Finish or undo the update (kubectl rollout undo), or {}.",
                              overrideHint(*entry.workload, "move: evict")),
                  "rollout.overrides");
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

}  // namespace

void checkWorkloads(Analysis& analysis) {
  for (const MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) {
      checkGap(analysis, entry, planned);
      checkWait(analysis, *entry.workload, planned);
      checkGrace(analysis, *entry.workload, planned);
    }
    checkDown(analysis, entry);
    checkOrder(analysis, entry);
    checkUpdate(analysis, entry);
    checkCanary(analysis, entry);
  }
}

}  // namespace snp::preflight
