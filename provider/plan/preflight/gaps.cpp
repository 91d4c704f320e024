// Names each workload that will have no ready pod for a while.
#include <algorithm>
#include "plan/moving/rules.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

void checkGap(Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  const Workload& workload = *entry.workload;
  const Pod& pod = *planned.pod;
  const Method& method = *planned.method;
  if (!pod.serving() || method.nodeBound || method.blocker || workload.bare) return;
  if (!planned.stopsFirst() || pod.spec->runsToCompletion) return;
  auto gap =
      gapFinding(analysis.snapshot, analysis.chooser.namespaces(), workload, entry.serving, pod, method);
  if (!gap) return;
  if (gap->code == codes::gap && !entry.whyNoSurge.empty()) gap->cause += ", because " + entry.whyNoSurge;
  analysis.report(workload, std::move(*gap));
}

void checkDown(Analysis& analysis, const MovingWorkload& entry) {
  const PlannedMove& first = entry.moves.front();
  if (entry.serving > 0 || first.move == Move::wait || first.move == Move::leave) return;
  const std::string& problem = first.pod->problem;
  analysis.report(entry, codes::alreadyDown,
                  "it has no ready pod" + (problem.empty() ? "" : " (" + problem + ")"),
                  "Its pods move, and need not turn ready.");
  const auto needsIt = [&](const AffinityTerm& term) {
    return term.pods && term.pods->matches(first.pod->labels);
  };
  for (const MovingWorkload& other : analysis.moving) {
    if (other.serving == 0 || std::ranges::none_of(other.moves.front().pod->spec->affinity, needsIt))
      continue;
    analysis.report(
        other, codes::mayNotFit,
        fmt::format("it must run beside {}, which is down and may not come back", entry.workload->key()),
        "Fix that workload first.");
  }
}

}  // namespace

void checkGaps(Analysis& analysis) {
  for (const MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) checkGap(analysis, entry, planned);
    checkDown(analysis, entry);
  }
}

}  // namespace snp::preflight
