// Names each Service whose requests can fail in spite of the rollout's care, in one finding for each cause.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "plan/moving/traffic.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

using Risk = Withdrawal::Risk;

struct Exposure {
  std::map<Risk, Names> atRisk;  // the keys of Services
  Table<Names> refused;          // by the server's words against a withdrawal
  Names withAcceptedGap;
  Names stoppingWithMachines;
  bool anyServedPodMoves = false;
};

void addKeys(Names& keys, const std::vector<const Service*>& services) {
  for (const Service* service : services) keys.insert(service->key());
}

// A DaemonSet's pods behind such a Service are stopped and dropped before their machine goes.
bool isDroppedByBalancer(const Service* service, const PreflightInput& input) {
  return service->localTraffic && std::ranges::any_of(input.balancers, [&](const BalancerTarget& balancer) {
           return std::ranges::find_first_of(service->nodePorts, balancer.nodePorts) !=
                  service->nodePorts.end();
         });
}

void addRisks(Exposure& exposure, const Traffic& traffic, const MovingWorkload& entry,
              const PlannedMove& planned) {
  const Withdrawal withdrawal =
      traffic.choose({*entry.workload, *planned.pod, planned.method->budgets, planned.move == Move::surge,
                      !entry.readinessRefusal.empty(), !entry.labelsRefusal.empty()});
  const std::string& refusal = entry.readinessRefusal.empty() ? entry.labelsRefusal : entry.readinessRefusal;
  for (const auto& [service, risk] : withdrawal.risks) {
    if (risk == Risk::lastEndpoint && planned.method->allowGap) {
      exposure.withAcceptedGap.insert(service->key());
    } else if (risk != Risk::lastEndpoint && !refusal.empty()) {
      exposure.refused[refusal].insert(service->key());
    } else {
      exposure.atRisk[risk].insert(service->key());
    }
  }
}

Exposure exposureOf(const Analysis& analysis) {
  const PreflightInput& input = analysis.input;
  const Traffic& traffic = analysis.traffic;
  Exposure exposure;
  for (const MovingWorkload& entry : analysis.moving) {
    const PlannedMove* judged = nullptr;
    for (const PlannedMove& planned : entry.moves) {
      const Pod& pod = *planned.pod;
      const bool isAlike =
          judged != nullptr && judged->method == planned.method && judged->move == planned.move;
      if (!pod.serving() || planned.method->blocker || isAlike) continue;
      judged = &planned;
      const auto services = traffic.servicesOf(pod);
      if (planned.move == Move::leave)
        addKeys(planned.method->allowGap ? exposure.withAcceptedGap : exposure.stoppingWithMachines,
                services);
      if (services.empty() || !(planned.needsEviction() || planned.stopsFirst())) continue;
      exposure.anyServedPodMoves = true;
      addRisks(exposure, traffic, entry, planned);
    }
  }
  for (const auto& [uid, workload] : analysis.workloads) {
    if (!workload.staysOnNode) continue;
    const auto pod = std::ranges::find_if(workload.pods, [&](const Pod* candidate) {
      return candidate->serving() && input.leaving.contains(candidate->node);
    });
    if (pod == workload.pods.end()) continue;
    auto services = traffic.servicesOf(**pod);
    if (std::ranges::none_of(services,
                             [&](const Service* service) { return isDroppedByBalancer(service, input); }))
      addKeys(exposure.stoppingWithMachines, services);
  }
  return exposure;
}

// It is never cut short, since this is the list of all that can fail.
Finding warning(const char* code, const Names& services, std::string cause, std::string wayOn) {
  const std::string subject =
      (services.size() == 1 ? "Service " : "Services ") + join({services.begin(), services.end()}, ", ");
  return {Severity::warning, code, subject, "requests can fail, since " + std::move(cause), std::move(wayOn)};
}

Finding warningOf(Risk risk, const Names& services, const Analysis& analysis) {
  const std::string addHook = fmt::format("each container a preStop sleep of {} or more",
                                          formatDuration(analysis.settings.trafficDelay));
  if (risk == Risk::lastEndpoint) {
    return warning("last-endpoint", services, "the only ready pod stops before its replacement starts",
                   "Run a second pod behind the Service, or have its clients retry.");
  }
  if (risk == Risk::neededElsewhere) {
    return warning(
        "shared-endpoint", services,
        "a pod is also the last endpoint of another Service, and so is not taken out of service first",
        fmt::format("Give {}.", addHook));
  }
  if (risk == Risk::localTraffic) {
    return warning(
        "local-traffic", services,
        "under externalTrafficPolicy: Local a balancer sends to a pod's node until its health check fails",
        "Give each container a preStop sleep that outlasts that check.");
  }
  if (risk == Risk::readinessIsMoot) {
    return warning(
        "cannot-withdraw", services,
        "a readiness gate, publishNotReadyAddresses or a budget that wants no healthy pod keeps us "
        "from taking the pods out of service first",
        fmt::format("Give {}.", addHook));
  }
  if (risk == Risk::delayTooLong) {
    return warning(
        "short-withdrawal", services,
        fmt::format(
            "the pods can be kept out of service for only {}, and none of their labels can be removed",
            formatDuration(longestWithdrawalByReadiness)),
        "Give each container a preStop sleep that lasts until its balancer has dropped it.");
  }
  const auto& unread = analysis.input.routing.unread;
  return warning("may-not-withdraw", services,
                 fmt::format("the kubeconfig's user may not patch pods/status{}",
                             unread.empty() ? "" : " or list " + join(unread, ", ")),
                 fmt::format("Grant it the roles in docs/permissions.md, or give {}.", addHook));
}

}  // namespace

void checkRequests(Analysis& analysis) {
  const Exposure exposure = exposureOf(analysis);
  Findings& findings = analysis.findings;
  for (const auto& [risk, services] : exposure.atRisk)
    findings.push_back(warningOf(risk, services, analysis));
  for (const auto& [refusal, services] : exposure.refused) {
    findings.push_back(
        warning("withdrawal-refused", services,
                "the API server refuses to take the pods out of service first: " + refusal,
                "Exempt the kubeconfig's user from that policy, or give each container a preStop sleep."));
  }
  if (!exposure.withAcceptedGap.empty()) {
    findings.push_back(warning("accepted-gap", exposure.withAcceptedGap, "allowGap accepts a gap", ""));
    findings.back().severity = Severity::note;
  }
  if (!exposure.stoppingWithMachines.empty()) {
    findings.push_back(warning("stops-with-machine", exposure.stoppingWithMachines,
                               "a pod that stays on its node, as a DaemonSet's does, is an endpoint until "
                               "Kubernetes finds its machine gone",
                               "Have the clients retry, or run the pods as a Deployment."));
  }
  if (!exposure.anyServedPodMoves) return;
  std::string cause =
      "a request can still fail if its connection outlives the pod's grace period, or if the app drops "
      "what is in flight when it is told to stop";
  if (analysis.settings.trafficDelay == 0s) {
    cause += ". With rollout.trafficDelay at 0s, so can any request to a pod that has no preStop sleep";
  } else if (const auto& unread = analysis.input.routing.unread; !unread.empty()) {
    cause += fmt::format(
        ". The kubeconfig's user may not list {}, so a balancer that sends straight to pods may be unseen",
        join(unread, ", "));
  }
  findings.push_back({Severity::note, "in-flight", "every Service", cause, ""});
}

}  // namespace snp::preflight
