// Names each workload whose requests can fail in spite of the rollout's care.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "plan/moving/harms.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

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

// A DaemonSet's pods behind such a Service are stopped and dropped before their machine goes.
bool isDroppedByBalancer(const Service* service, const PreflightInput& input) {
  return service->localTraffic && std::ranges::any_of(input.balancers, [&](const BalancerTarget& balancer) {
           return std::ranges::find_first_of(service->nodePorts, balancer.nodePorts) !=
                  service->nodePorts.end();
         });
}

// Whoever calls a node's agent through such a Service means that very node.
bool isAboutOneNode(const Service* service) {
  return service->onlyMetrics || (service->nodeLocal && !service->isExposed());
}

void checkStaying(Analysis& analysis, const Workload& workload) {
  const PreflightInput& input = analysis.input;
  const auto pod = std::ranges::find_if(workload.pods, [&](const Pod* candidate) {
    return candidate->serving() && input.leaving.contains(candidate->node);
  });
  if (pod == workload.pods.end()) return;
  std::vector<std::string> atRisk;
  for (const Service* service : analysis.traffic.servicesOf(**pod)) {
    if (isDroppedByBalancer(service, input)) return;
    if (!isAboutOneNode(service)) atRisk.push_back(service->key());
  }
  if (atRisk.empty()) return;
  const Consent consent = consentOf(analysis.settings, overrideFor(analysis.settings, workload, **pod));
  analysis.report(
      workload, findingOn(workload, consent, codes::stopsWithMachine,
                          fmt::format("requests to Service {} can fail, since its pods stay on their nodes, "
                                      "and are endpoints until Kubernetes finds the machines gone",
                                      join(atRisk, " and ")),
                          "Run the pods as a Deployment."));
}

}  // namespace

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
