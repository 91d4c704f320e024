#include "plan/traffic/traffic.h"

#include <algorithm>

#include "model/keys.h"
#include "model/withdrawal.h"
#include "plan/traffic/endpoints.h"

namespace snp {
namespace {

using Risk = Withdrawal::Risk;
using Way = Withdrawal::Way;

// Such a gate keeps a pod unready until its balancer has registered it.
bool hasBalancerGate(const Pod& pod) {
  return std::ranges::any_of(pod.spec->readinessGates, [](const std::string& gate) {
    return gate.starts_with("target-health.") || gate == "cloud.google.com/load-balancer-neg-ready";
  });
}

// A budget that wants no healthy pod lets an unready one go only while it has a healthy one to spare.
bool wouldHoldUnready(const Budget* budget) {
  return !budget->alwaysEvictsUnready && budget->desiredHealthy == 0 && budget->currentHealthy <= 1;
}

bool readinessIsMoot(const PodToWithdraw& leaving, const std::vector<const Service*>& services) {
  // The kubelet puts the condition of a pod with a gate back at once.
  return !leaving.pod.spec->readinessGates.empty() ||
         std::ranges::all_of(services, &Service::publishesUnready) ||
         (!leaving.surged && std::ranges::any_of(leaving.budgets, wouldHoldUnready));
}

// Such as one that selects by statefulset.kubernetes.io/pod-name.
bool isOwnService(const Service& service, const Pod& pod) {
  return service.selector.contains("apps.kubernetes.io/pod-index") ||
         std::ranges::any_of(service.selector, [&](const auto& label) { return label.second == pod.name; });
}

Withdrawal noWithdrawal(const std::vector<const Service*>& services, Risk risk) {
  Withdrawal withdrawal;
  for (const Service* service : services) withdrawal.risks[service] = risk;
  return withdrawal;
}

Withdrawal byReadiness(const std::vector<const Service*>& services, Duration delay) {
  Withdrawal withdrawal{Way::readiness};
  for (const Service* service : services) {
    if (service->publishesUnready) {
      withdrawal.risks[service] = Risk::readinessIsMoot;
    } else if (delay > longestWithdrawalByReadiness) {
      withdrawal.risks[service] = Risk::delayTooLong;
    }
  }
  return withdrawal;
}

}  // namespace

bool selects(const Service& service, const Pod& pod) {
  return service.ns == pod.ns && !service.selector.empty() &&
         std::ranges::includes(pod.labels, service.selector);
}

std::vector<const Service*> Traffic::servicesOf(const Pod& pod) const {
  auto services = namespaces_.servicesOf(pod);
  std::erase_if(services,
                [](const Service* service) { return service->headless && service->publishesUnready; });
  return services;
}

bool Traffic::hasPodTargets(const Service& service, const Pod& pod) const {
  return service.podTargets || routing_.podTargetServices.contains(service.key()) || hasBalancerGate(pod);
}

bool Traffic::registersLate(const Pod& pod) const {
  const auto sendsToPods = [&](const Service* service) { return hasPodTargets(*service, pod); };
  return !hasBalancerGate(pod) && std::ranges::any_of(servicesOf(pod), sendsToPods);
}

bool Traffic::needsTimeToListen(const Workload& workload, const Pod& pod) const {
  const bool authorGivesTime = workload.controller != nullptr && workload.controller->minReady > 0s;
  return pod.spec->lacksProbe && !authorGivesTime && !servicesOf(pod).empty();
}

Duration Traffic::delayFor(const Pod& pod) const {
  if (settings_.trafficDelay == 0s) return 0s;
  Duration delay = 0s;
  for (const Service* service : servicesOf(pod)) {
    delay = std::max(delay, settings_.trafficDelay);
    if (hasPodTargets(*service, pod)) delay = std::max(delay, settings_.deregisterDelay);
  }
  return std::max<Duration>(delay - pod.spec->preStopSleep, 0s);
}

std::vector<const Service*> Traffic::servicesThatNeed(const Workload& workload, const Pod& pod,
                                                      const Names& going) const {
  auto services = servicesOf(pod);
  std::erase_if(services, [&](const Service* service) {
    const auto standsIn = [&](const Pod& other) {
      return other.uid != pod.uid && other.serving() && selects(*service, other) &&
             !going.contains(other.uid);
    };
    if (std::ranges::any_of(workload.pods, [&](const Pod* peer) { return standsIn(*peer); })) return true;
    const auto all = inNamespace(snapshot_.pods, pod.ns);
    return std::any_of(all.begin(), all.end(), [&](const auto& entry) { return standsIn(entry.second); });
  });
  return services;
}

Labels Traffic::labelsToRemove(const Pod& pod, const std::vector<const Service*>& services) const {
  Labels kept = pod.labels;
  Labels removed;
  for (const Service* service : services) {
    if (!std::ranges::includes(kept, service->selector)) continue;
    const auto unused = std::ranges::find_if(service->selector, [&](const auto& label) {
      return !namespaces_.policyDependsOn(pod.ns, kept, label.first) &&
             !routing_.otherPoliciesMayUse(label.first);
    });
    if (unused == service->selector.end()) return {};
    removed.insert(kept.extract(unused->first));
  }
  return removed;
}

bool Traffic::isNeededBack(const Workload& workload, const Pod& pod, const Names& going,
                           bool acceptsGap) const {
  const auto needy = servicesThatNeed(workload, pod, going);
  if (needy.empty() || (acceptsGap && needy.size() < servicesOf(pod).size())) return false;
  return std::ranges::any_of(needy, [&](const Service* service) {
    return withdrawalLeaves(pod, *service) && !isOwnService(*service, pod);
  });
}

Withdrawal Traffic::choose(const PodToWithdraw& leaving, const Names& going) const {
  const Pod& pod = leaving.pod;
  const bool hasStandIn = leaving.surged || leaving.isSurplus;
  const auto needy =
      hasStandIn ? std::vector<const Service*>{} : servicesThatNeed(leaving.workload, pod, going);
  auto others = servicesOf(pod);
  std::erase_if(others, [&](const Service* service) { return std::ranges::count(needy, service) > 0; });
  Withdrawal withdrawal =
      others.empty() || settings_.trafficDelay == 0s ? Withdrawal{} : chooseWay(leaving, others);
  // Where no withdrawal is possible, a hook that lasts the whole delay does instead.
  if (delayFor(pod) == 0s) withdrawal.risks.clear();
  for (const Service* service : needy)
    withdrawal.risks[service] = isOwnService(*service, pod) ? Risk::ownService : Risk::lastEndpoint;
  return withdrawal;
}

Withdrawal Traffic::chooseWay(const PodToWithdraw& leaving,
                              const std::vector<const Service*>& services) const {
  const Pod& pod = leaving.pod;
  const auto arrivesByItsNode = [&](const Service* service) {
    return service->localTraffic && !hasPodTargets(*service, pod);
  };
  if (std::ranges::any_of(services, arrivesByItsNode)) return noWithdrawal(services, Risk::localTraffic);

  Withdrawal best = byReadiness(services, delayFor(pod));
  if (readinessIsMoot(leaving, services)) {
    best = noWithdrawal(services, Risk::readinessIsMoot);
  } else if (leaving.readinessRefused) {
    best = noWithdrawal(services, Risk::refused);
  }
  // Only a detached pod may lose a label. A controller would take its own for gone, or put the label back.
  const bool mayLoseLabels = leaving.surged && !leaving.labelsRefused;
  if (best.risks.empty() || !mayLoseLabels) return best;
  Labels labels = labelsToRemove(pod, services);
  return labels.empty() ? best : Withdrawal{Way::labels, std::move(labels)};
}

PodPatch withdrawLabelsPatch(const Pod& pod, const Labels& labels) {
  PodPatch patch{.pod = PodName::of(pod), .annotations = {{keys::withdrawn, withdrawalNote(labels)}}};
  for (const auto& [key, value] : labels) patch.labels[key] = std::nullopt;
  return patch;
}

void restoreLabels(const Pod& pod, PodPatch& patch) {
  for (const auto& [key, value] : withdrawnLabels(pod)) {
    patch.labels[key] = value;
    patch.annotations[keys::withdrawn] = std::nullopt;
  }
}

}  // namespace snp
