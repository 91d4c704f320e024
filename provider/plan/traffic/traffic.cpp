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

// What is installed sets only the default.
Duration settingFor(const Service& service, Duration RolloutSettings::*setting,
                    const RolloutSettings& settings, const std::map<std::string, Duration>& defaults) {
  static const RolloutSettings unset;
  if (defaults.empty() || settings.*setting != unset.*setting) return settings.*setting;
  const auto found = defaults.find(service.key());
  return found != defaults.end() ? found->second : settings.*setting;
}

Risk riskOfLastEndpoint(const Service& service, const PodToWithdraw& leaving) {
  if (isOwnService(service, leaving.pod)) return Risk::ownService;
  const bool hasOtherPods = std::ranges::any_of(
      leaving.workload.pods, [&](const Pod* peer) { return peer->serving() && !selects(service, *peer); });
  return hasOtherPods ? Risk::soleRole : Risk::lastEndpoint;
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

bool Traffic::hasUnknownBalancer(const Service& service) const {
  return service.isExposed() && std::ranges::none_of(balancers_, [&](const BalancerPort& port) {
           return port.carries(service) || std::ranges::count(service.addresses, port.address) > 0;
         });
}

Duration Traffic::deregisterDelayOf(const Service& service) const {
  return settingFor(service, &RolloutSettings::deregisterDelay, settings_, routing_.deregisterDelays);
}

std::optional<Duration> Traffic::longestDeregisterDelay() const {
  std::optional<Duration> longest;
  for (const auto& [key, service] : snapshot_.services) {
    if (hasUnknownBalancer(service)) longest = std::max(longest.value_or(0s), deregisterDelayOf(service));
  }
  return longest;
}

Duration Traffic::healthCheckTimeOf(const Service& service) const {
  std::optional<Duration> longest;
  for (const BalancerPort& port : balancers_) {
    if (port.carries(service)) longest = std::max(longest.value_or(0s), port.detection);
  }
  return longest.value_or(deregisterDelayOf(service));
}

Duration Traffic::registrationTimeOf(const Pod& pod) const {
  Duration longest = 0s;
  for (const Service* service : servicesOf(pod)) {
    const bool awaitsRegistration = hasPodTargets(*service, pod) && !hasBalancerGate(pod);
    const bool awaitsHealthCheck = service->localTraffic && hasUnknownBalancer(*service);
    if (awaitsRegistration || awaitsHealthCheck) longest = std::max(longest, deregisterDelayOf(*service));
  }
  return longest;
}

bool Traffic::needsTimeToListen(const Workload& workload, const Pod& pod) const {
  const bool authorGivesTime = workload.controller != nullptr && workload.controller->minReady > 0s;
  return pod.spec->lacksProbe && !authorGivesTime && !servicesOf(pod).empty();
}

Duration Traffic::lagOf(const Pod& pod) const {
  if (settings_.trafficDelay == 0s) return 0s;
  Duration lag = 0s;
  for (const Service* service : servicesOf(pod)) {
    lag = std::max(lag,
                   settingFor(*service, &RolloutSettings::trafficDelay, settings_, routing_.trafficDelays));
    if (hasPodTargets(*service, pod)) lag = std::max(lag, deregisterDelayOf(*service));
  }
  return lag;
}

Duration Traffic::delayFor(const Pod& pod) const {
  return std::max<Duration>(lagOf(pod) - pod.spec->preStopSleep, 0s);
}

bool Traffic::isReachable(const Service& service, const Pod& pod) const {
  if (!pod.serving() || !selects(service, pod)) return false;
  const bool needsItsNode =
      service.loadBalancer && routing_.balancersHonourExclusion && arrivesByItsNode(service, pod);
  const Node* node = needsItsNode ? lookUp(snapshot_.nodes, pod.node) : nullptr;
  return node == nullptr || !isExcluded(*node);
}

bool Traffic::hasPeerOnNode(const Service& service, const Pod& pod, const Names& going) const {
  const auto all = inNamespace(snapshot_.pods, pod.ns);
  return std::any_of(all.begin(), all.end(), [&](const auto& entry) {
    const Pod& other = entry.second;
    return other.node == pod.node && other.uid != pod.uid && other.serving() && selects(service, other) &&
           !going.contains(other.uid);
  });
}

std::vector<const Service*> Traffic::servicesThatNeed(const Workload& workload, const Pod& pod,
                                                      const Names& going) const {
  auto services = servicesOf(pod);
  std::erase_if(services, [&](const Service* service) {
    const auto standsIn = [&](const Pod& other) {
      return other.uid != pod.uid && isReachable(*service, other) && !going.contains(other.uid);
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
  auto others = servicesOf(pod);
  // The pod that a surplus one makes way for may be on a node that has left its balancer.
  const bool hasStandIn =
      leaving.surged || (leaving.isSurplus && std::ranges::none_of(others, &Service::localTraffic));
  const auto needy =
      hasStandIn ? std::vector<const Service*>{} : servicesThatNeed(leaving.workload, pod, going);
  std::erase_if(others, [&](const Service* service) { return std::ranges::count(needy, service) > 0; });
  Withdrawal withdrawal;
  if (!others.empty() && settings_.trafficDelay > 0s) withdrawal = chooseLocalWay(leaving, others, going);
  withdrawal.hook = std::max(withdrawal.hook, lagOf(pod));
  // Where no withdrawal is possible, a hook that lasts the whole delay does instead.
  if (pod.spec->preStopSleep >= withdrawal.hook) withdrawal.risks.clear();
  for (const Service* service : needy) withdrawal.risks[service] = riskOfLastEndpoint(*service, leaving);
  return withdrawal;
}

// Under externalTrafficPolicy: Local, a node with no ready pod drops what its balancer goes on sending there.
// So either the node leaves the balancer first, or its pod serves as it terminates, until the health check
// has failed.
Withdrawal Traffic::chooseLocalWay(const PodToWithdraw& leaving, const std::vector<const Service*>& services,
                                   const Names& going) const {
  const Pod& pod = leaving.pod;
  std::vector<const Service*> local;
  Duration healthCheckTime = 0s;
  bool canExclude = leaving.nodeCanBeExcluded && routing_.balancersHonourExclusion;
  for (const Service* service : services) {
    if (!arrivesByItsNode(*service, pod)) continue;
    local.push_back(service);
    healthCheckTime = std::max(healthCheckTime, healthCheckTimeOf(*service));
    canExclude &= service->loadBalancer && hasUnknownBalancer(*service);
  }
  if (local.empty()) return chooseWay(leaving, services);
  if (canExclude && pod.spec->preStopSleep < healthCheckTime) {
    Withdrawal withdrawal = chooseWay(leaving, services);
    withdrawal.excludesNode = std::ranges::any_of(
        local, [&](const Service* service) { return !hasPeerOnNode(*service, pod, going); });
    return withdrawal;
  }
  Withdrawal withdrawal = noWithdrawal(local, Risk::localTraffic);
  withdrawal.hook = healthCheckTime;
  return withdrawal;
}

Withdrawal Traffic::chooseWay(const PodToWithdraw& leaving,
                              const std::vector<const Service*>& services) const {
  const Pod& pod = leaving.pod;
  if (!routing_.dataPlane.keepsUnready) return noWithdrawal(services, Risk::resetsConnections);

  Withdrawal best{Way::readiness};
  const Duration delay = delayFor(pod);
  for (const Service* service : services) {
    if (service->publishesUnready) {
      best.risks[service] = Risk::readinessIsMoot;
    } else if (delay > 0s && hasPodTargets(*service, pod)) {
      best.risks[service] = Risk::podTargets;
    } else if (delay > longestWithdrawalByReadiness) {
      best.risks[service] = Risk::delayTooLong;
    }
  }
  if (readinessIsMoot(leaving, services)) {
    best = noWithdrawal(services, Risk::readinessIsMoot);
  } else if (leaving.readinessRefused) {
    best = noWithdrawal(services, Risk::refused);
  }
  // Only a detached pod may lose a label. A controller would take its own for gone, or put the label back.
  const bool mayLoseLabels = leaving.surged && !leaving.labelsRefused && routing_.dataPlane.keepsUnlisted;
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
