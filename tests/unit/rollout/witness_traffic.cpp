// The witness's part of the promise that traffic leaves a pod before the pod is told to stop.
#include <algorithm>

#include "witness.h"

namespace snp::sim {
namespace {

// What a kubelet's period leaves of a withdrawal by the Ready condition.
constexpr Duration longestByReadiness = 6s;

bool isSurged(const Pod& pod) {
  return pod.annotations.contains("safenodepool/detached");
}

bool hasJustCrashed(const World& world, const Pod& pod) {
  return pod.lastExitAt && world.wallNow() - *pod.lastExitAt <= newsDelay;
}

// A peer that has only just crashed, died or come up may still look as it did before.
bool mayHaveOtherEndpoint(World& world, const Pod& pod) {
  return std::ranges::any_of(world.podsOf(*world.appOf(pod)), [&](const Pod* peer) {
    const bool justCrashed = hasJustCrashed(world, *peer);
    const bool justChanged = world.appOf(pod)->changedAt && peer->terminating();
    const bool onDeadMachine = !peer->node.empty() && world.vms.at(peer->node).diedAt;
    return peer != &pod && (justCrashed || justChanged || onDeadMachine || world.answers(*peer));
  });
}

bool surelyHasOtherEndpoint(World& world, const Pod& pod) {
  return std::ranges::any_of(world.podsOf(*world.appOf(pod)), [&](const Pod* peer) {
    return peer != &pod && world.answers(*peer) && world.wallNow() - *peer->readySince > newsDelay;
  });
}

}  // namespace

void Witness::beforeWithdrawing(const Pod& pod) {
  lastMoveOf_[world_.appOf(pod)->name] = world_.now;
  checkCapacityWithout(pod, true);
  if (!mayHaveOtherEndpoint(world_, pod)) object(pod.name + " was withdrawn as its Service's last endpoint");
  const Budget* budget = lookUp(world_.api.budgets, "shop/" + world_.appOf(pod)->name);
  // No request both asks a budget and withdraws a pod, so a peer can crash between the two.
  const auto lostSinceAsked = std::ranges::count_if(world_.podsOf(*world_.appOf(pod)), [&](const Pod* peer) {
    return !peer->ready && hasJustCrashed(world_, *peer);
  });
  const bool asksBudget = budget != nullptr && consentOf(*world_.appOf(pod)).move != Move::forceDelete;
  if (asksBudget && budget->currentHealthy + lostSinceAsked <= budget->desiredHealthy)
    object(pod.name + " was withdrawn past its budget");
}

void Witness::checkTrafficHasLeft(const Pod& pod) {
  const App& app = *world_.appOf(pod);
  const Duration* withdrawnAt = lookUp(world_.withdrawnAt, pod.uid);
  if (!app.served || (withdrawnAt == nullptr && !world_.answers(pod))) return;
  const Duration whole =
      app.podTargets ? std::max(settings_.deregisterDelay, settings_.trafficDelay) : settings_.trafficDelay;
  Duration owed = whole - app.spec.preStopSleep;
  if (!isSurged(pod) && acceptsDowntime(app)) owed = std::min(owed, longestByReadiness);
  const Duration out = withdrawnAt != nullptr ? world_.now - *withdrawnAt : 0s;
  if (out >= owed) return;
  ++stoppedInService;
  const bool hadAWay = (!world_.statusIsFixed || isSurged(pod)) && surelyHasOtherEndpoint(world_, pod);
  if (evicting && (hadAWay || !acceptsDowntime(app)))
    object(fmt::format("{} was evicted after {} out of its Service", pod.name, formatDuration(out)));
}

}  // namespace snp::sim
