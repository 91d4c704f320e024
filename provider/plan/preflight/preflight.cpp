#include "plan/preflight/preflight.h"

#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/preflight/analysis.h"
#include "plan/preflight/imagined_nodes.h"

namespace snp {
namespace preflight {
namespace {

// Choosing reads every budget and Service of a namespace, so replicas that are alike share one choice.
bool moveAlike(const Pod& a, const Pod& b, const Self& self) {
  return a.spec == b.spec && a.phase == b.phase && a.claims.empty() && b.claims.empty() &&
         a.labels == b.labels && a.annotations.empty() && b.annotations.empty() && a.name != self.name &&
         b.name != self.name;
}

Names closedNodes(const PreflightInput& input) {
  Names closed = input.leaving;
  closed.insert(input.unusable.begin(), input.unusable.end());
  return closed;
}

}  // namespace

Analysis::Analysis(const Snapshot& snapshot, const RolloutSettings& settings, const PreflightInput& input)
    : snapshot(snapshot),
      settings(settings),
      input(input),
      workloads(groupWorkloads(snapshot)),
      chooser(snapshot, settings, input.self, input.now),
      traffic(snapshot, chooser.namespaces(), input.routing, settings),
      closed(closedNodes(input)),
      newNodes(imagineNodes(snapshot, input)) {
  for (const auto& [uid, workload] : workloads) {
    if (workload.staysOnNode) continue;
    MovingWorkload entry{&workload, {}};
    for (const Pod* pod : workload.pods) {
      if (pod->terminating()) continue;
      entry.serving += pod->serving() || pod->withdrawn ? 1 : 0;
      entry.attached += Detachment::of(*pod) ? 0 : 1;
      if (!input.leaving.contains(pod->node)) continue;
      if (entry.moves.empty() || !moveAlike(*entry.moves.back().pod, *pod, input.self)) {
        methods_.push_back(chooser.choose(workload, *pod));
      }
      entry.moves.push_back({pod, &methods_.back(), methods_.back().move});
      if (const auto& blocker = methods_.back().blocker) report(workload, *blocker);
    }
    if (!entry.moves.empty()) moving.push_back(std::move(entry));
  }
}

void Analysis::report(const Workload& workload, Finding finding) {
  const auto [entry, isNew] = reported_.try_emplace({&workload, finding.code}, findings.size());
  if (isNew) {
    findings.push_back(std::move(finding));
  } else if (finding.severity > findings[entry->second].severity) {
    findings[entry->second] = std::move(finding);
  }
}

void Analysis::report(const Workload& workload, Severity severity, const char* code, std::string cause,
                      std::string wayOn, std::string inputName) {
  report(workload,
         {severity, code, workload.key(), std::move(cause), std::move(wayOn), std::move(inputName)});
}

const Finding* Analysis::blockerOf(const Workload& workload) const {
  for (auto entry = reported_.lower_bound({&workload, ""});
       entry != reported_.end() && entry->first.first == &workload; ++entry) {
    if (findings[entry->second].severity == Severity::blocker) return &findings[entry->second];
  }
  return nullptr;
}

void Analysis::giveUpSurge(MovingWorkload& entry, const std::string& why) {
  for (PlannedMove& planned : entry.moves) {
    if (planned.move != Move::surge || Detachment::of(*planned.pod)) continue;
    planned.move = Move::evict;
    noteNoSurge(entry, why);
  }
}

void Analysis::noteNoSurge(MovingWorkload& entry, const std::string& why) {
  if (!entry.whyNoSurge.empty()) return;
  entry.whyNoSurge = why;
  report(*entry.workload, Severity::note, "no-surge", "cannot run an extra pod, because " + why,
         "Each pod is evicted first, and its replacement waited for.");
}

bool isReplaced(const Workload& workload, const PlannedMove& planned) {
  const Method& method = *planned.method;
  if (workload.bare || planned.move == Move::leave || method.nodeBound) return false;
  if (method.blocker && method.blocker->code == "local-volume") return false;
  return planned.move != Move::wait || method.evictAfter || workload.controller != nullptr;
}

}  // namespace preflight

std::string Preflight::summary() const {
  std::vector<std::string> ways;
  if (surged > 0) ways.push_back(fmt::format("{} by surge", surged));
  if (evicted > 0) ways.push_back(fmt::format("{} by eviction", evicted));
  if (awaited > 0) ways.push_back(fmt::format("{} by waiting", awaited));
  std::string text = pods == 0 ? "No pod has to move."
                               : fmt::format("{} of {} will move: {}.", counted(pods, "pod"),
                                             counted(workloads, "workload"), join(ways, ", "));
  if (left > 0) text += fmt::format(" {} will stop with the old machines.", counted(left, "pod"));
  return text;
}

Preflight runPreflight(const Snapshot& snapshot, const RolloutSettings& settings,
                       const PreflightInput& input) {
  preflight::Analysis analysis(snapshot, settings, input);
  rehearse(analysis);
  checkUpdates(analysis);
  checkSurges(analysis);
  checkZones(analysis);
  checkRoom(analysis);
  checkOrder(analysis);
  checkTemplates(analysis);
  checkBudgets(analysis);
  checkGaps(analysis);
  checkPodWaits(analysis);
  checkNodeWaits(analysis);
  checkTraffic(analysis);
  checkRequests(analysis);
  checkData(analysis);
  checkOverrides(analysis);
  reportUnchecked(analysis);

  Preflight result{.plan = planOf(analysis)};
  for (const auto& entry : analysis.moving) {
    const int before = result.pods;
    for (const auto& planned : entry.moves) {
      const Move move = planned.move;
      ++(move == Move::leave ? result.left : result.pods);
      result.surged += move == Move::surge ? 1 : 0;
      result.evicted += move == Move::evict || move == Move::forceDelete ? 1 : 0;
      result.awaited += move == Move::wait ? 1 : 0;
    }
    result.workloads += result.pods > before ? 1 : 0;
  }
  result.findings = std::move(analysis.findings);
  std::ranges::stable_sort(result.findings, [](const Finding& a, const Finding& b) {
    return std::tie(b.severity, a.subject) < std::tie(a.severity, b.subject);
  });
  return result;
}

}  // namespace snp
