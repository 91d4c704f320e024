// Names each workload that will have no ready pod for a while.
#include "plan/moving/groups.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

std::string gapOf(const Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  const Pod& pod = *planned.pod;
  const Method& method = *planned.method;
  if (!pod.serving() || method.nodeBound || method.blocker || method.allowGap) return {};
  if (planned.move == Move::leave) return fmt::format("its pod {} will stop with its machine", pod.name);
  if (entry.serving > 1 || !planned.stopsFirst() || pod.spec->runsToCompletion) return {};
  if (entry.workload->bare) return "it will be evicted, and nothing will start it again";
  if (hasStandIn(analysis.snapshot, analysis.chooser.namespaces(), *entry.workload, pod)) return {};
  if (method.guarded || entry.isGuardedByWebhook) {
    return "its only ready pod is guarded by an operator or a webhook, which may never let it go; if it "
           "does, none serves for a while";
  }
  return "its only ready pod must stop before its replacement starts";
}

void checkGap(Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  const Workload& workload = *entry.workload;
  const std::string gap = gapOf(analysis, entry, planned);
  if (gap.empty()) return;
  const std::string accept = overrideHint(workload, "allowGap: true");
  if (planned.method->gapIsUnavoidable && planned.move != Move::leave) {
    analysis.report(
        workload, Severity::warning, "gap", gap,
        fmt::format(
            "The cluster comes with one replica of it, which serves no requests. To silence this, {}.",
            accept));
    return;
  }
  const bool refused = analysis.settings.requireZeroDowntime;
  const char* cure = planned.move == Move::leave ? "Let it move" : "Run a second replica if it can have one";
  analysis.report(workload, refused ? Severity::blocker : Severity::warning, "gap", gap,
                  fmt::format("{}, or {}.", cure, accept), refused ? "rollout.requireZeroDowntime" : "");
}

void checkDown(Analysis& analysis, const MovingWorkload& entry) {
  const PlannedMove& first = entry.moves.front();
  if (entry.serving > 0 || first.move == Move::wait || first.move == Move::leave) return;
  const std::string& problem = first.pod->problem;
  analysis.report(*entry.workload, Severity::note, "already-down",
                  "it has no ready pod" + (problem.empty() ? "" : " (" + problem + ")"),
                  "Its pods move, and are not waited for.");
}

}  // namespace

void checkGaps(Analysis& analysis) {
  for (const MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) checkGap(analysis, entry, planned);
    checkDown(analysis, entry);
  }
}

}  // namespace snp::preflight
