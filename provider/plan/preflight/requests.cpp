// Names each workload whose requests can fail in spite of the rollout's care.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "plan/method/harms.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

constexpr size_t mostWorkloadsNamed = 20;

// A Service may select a label that was added to this pod alone, which its replacement will lack.
bool replacementServesToo(const Traffic& traffic, const Workload& workload, const Pod& pod) {
  return std::ranges::all_of(traffic.servicesThatNeed(workload, pod, {}), [&](const Service* service) {
    return !workload.controller->podSpec ||
           std::ranges::includes(workload.controller->podLabels, service->selector);
  });
}

// Returns whether any of its pods takes requests.
bool checkMoving(Analysis& analysis, const MovingWorkload& entry) {
  const Workload& workload = *entry.workload;
  const Traffic& traffic = analysis.traffic;
  const std::string& refusal = entry.readinessRefusal.empty() ? entry.labelsRefusal : entry.readinessRefusal;
  const PlannedMove* judged = nullptr;
  bool isServed = false;
  for (const PlannedMove& planned : entry.moves) {
    const Pod& pod = *planned.pod;
    const bool isAlike =
        judged != nullptr && judged->method == planned.method && judged->move == planned.move;
    if (!pod.serving() || planned.method->blocker || !planned.isStopped() || isAlike) continue;
    judged = &planned;
    if (traffic.servicesOf(pod).empty()) continue;
    isServed = true;
    if (traffic.needsTimeToListen(workload, pod)) {
      analysis.report(entry, codes::noProbe,
                      fmt::format("it has no readiness probe, so each new pod gets {} to start listening "
                                  "before an old one leaves",
                                  formatDuration(std::max(timeToListen, analysis.settings.settle))),
                      "Only a probe keeps requests off a pod that does not listen yet.");
    }
    // Its gap says it all.
    if (analysis.hasReported(workload, codes::gap)) continue;
    const bool surged = planned.surges() && replacementServesToo(traffic, workload, pod);
    const Withdrawal withdrawal =
        traffic.choose({workload, pod, planned.method->budgets, surged, !entry.readinessRefusal.empty(),
                        !entry.labelsRefusal.empty()});
    for (Finding& finding : requestFindings(workload, planned.method->consent, withdrawal, refusal))
      analysis.report(workload, std::move(finding));
  }
  return isServed;
}

void checkStaying(Analysis& analysis, const Workload& workload) {
  const Pod* pod = analysis.leavingPodOf(workload);
  if (pod == nullptr) return;
  for (Finding& harm : analysis.endOf(workload, *pod).harms) analysis.report(workload, std::move(harm));
}

}  // namespace

// The data plane is the cluster's, so one finding names all the workloads that it would harm.
void mergeDataPlaneFindings(Analysis& analysis) {
  Findings resets;
  for (Finding& finding : analysis.findings) {
    if (finding.code == codes::resetsConnections) resets.push_back(finding);
  }
  if (resets.empty()) return;
  const bool anyBlocks = blocks(resets);
  std::erase_if(resets, [&](const Finding& finding) { return finding.blocks() != anyBlocks; });
  std::ranges::sort(resets, {}, &Finding::subject);
  std::vector<std::string> workloads;
  for (const Finding& finding : resets) workloads.push_back(finding.subject);

  const DataPlane& dataPlane = analysis.traffic.dataPlane();
  // The texts differ in the seconds of the hook that they advise. The longest hook suits every workload.
  const auto inNumericOrder = [](const Finding& one) { return std::pair(one.wayOn.size(), one.wayOn); };
  Finding merged = *std::ranges::max_element(resets, {}, inNumericOrder);
  merged.subject = dataPlane.name;
  merged.cause = fmt::format(
      "it resets the connections of a pod that is withdrawn, so the pods of {} stop in service, and "
      "requests can fail",
      listSome(workloads, mostWorkloadsNamed));
  merged.wayOn = fmt::format("{} Or: {}", dataPlane.upgrade, merged.wayOn);
  for (const Finding& finding : resets) {
    if (finding.offer) merged.furtherOffers.push_back(*finding.offer);
  }
  std::erase_if(analysis.findings,
                [](const Finding& finding) { return finding.code == codes::resetsConnections; });
  analysis.findings.push_back(std::move(merged));
}

void checkRequests(Analysis& analysis) {
  bool anyServedPodMoves = false;
  for (const MovingWorkload& entry : analysis.moving) anyServedPodMoves |= checkMoving(analysis, entry);
  for (const auto& [uid, workload] : analysis.workloads) {
    if (workload.staysOnNode) checkStaying(analysis, workload);
  }
  if (!anyServedPodMoves) return;

  std::string cause =
      "a request can still fail if its connection outlives the pod's grace period, or if the app drops "
      "what is in flight when it is told to stop";
  if (analysis.settings.trafficDelay == 0s)
    cause += ". With rollout.trafficDelay at 0s, so can any request to a pod that has no preStop sleep";
  analysis.findings.push_back({codes::inFlight, "every Service", cause});
}

}  // namespace snp::preflight
