// The witness's part of the promise that traffic leaves a pod before the pod is told to stop.
#include <algorithm>

#include "simulator/control_plane.h"
#include "simulator/witness.h"

namespace snp::sim {
namespace {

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

bool surelyHadOtherEndpoint(World& world, const Pod& pod, WallTime when) {
  return std::ranges::any_of(world.podsOf(*world.appOf(pod)), [&](const Pod* peer) {
    if (peer == &pod || !world.answers(*peer)) return false;
    // The DaemonSet pods of the old nodes all stop, so they do not stand in for each other.
    const bool stopsToo = world.appOf(pod)->kind == AppKind::daemonSet &&
                          world.api.nodes.at(peer->node).labels.contains("safenodepool/leaving");
    return !stopsToo && when - *peer->readySince > newsDelay;
  });
}

bool wasJustLost(const World& world, const Pod& pod) {
  const Vm* vm = lookUp(world.vms, pod.node);
  const bool nodeJustWentDown =
      vm != nullptr && vm->diedAt && world.now <= *vm->diedAt + nodeGracePeriod + newsDelay;
  return !pod.ready && (hasJustCrashed(world, pod) || nodeJustWentDown);
}

}  // namespace

void Witness::beforeWithdrawing(const Pod& pod) {
  lastMoveOf_[world_.appOf(pod)->name] = world_.now;
  if (heldUpSince) return;
  checkCapacityWithout(pod, true);
  if (!mayHaveOtherEndpoint(world_, pod)) object(pod.name + " was withdrawn as its Service's last endpoint");
  const Budget* budget = lookUp(world_.api.budgets, "shop/" + world_.appOf(pod)->name);
  // No request both asks a budget and withdraws a pod, so a peer can crash between the two.
  const auto lostSinceAsked = std::ranges::count_if(
      world_.podsOf(*world_.appOf(pod)), [&](const Pod* peer) { return wasJustLost(world_, *peer); });
  const auto& changedAt = world_.appOf(pod)->changedAt;
  if (changedAt && world_.now - *changedAt <= newsDelay) return;
  const bool asksBudget = budget != nullptr && consentOf(*world_.appOf(pod)).move != Move::forceDelete;
  // The budget's own status may lag behind a pod that has turned ready.
  const auto healthy = std::ranges::count_if(world_.podsOf(*world_.appOf(pod)),
                                             [&](const Pod* peer) { return world_.answers(*peer); });
  if (asksBudget &&
      std::max<int64_t>(budget->currentHealthy, healthy) + lostSinceAsked <= budget->desiredHealthy)
    object(pod.name + " was withdrawn past its budget");
}

bool Witness::controllerMayStopInService(const Pod& pod) const {
  const App& app = *world_.appOf(pod);
  // What a Deployment does to its pods after an edit is between it and its user.
  if (app.changedAt || reattachedLate_.contains(app.name)) return true;
  // Only a reattachment gives a ReplicaSet a pod too many.
  const WallTime* reattachedAt = lookUp(reattachedAt_, app.name);
  if (reattachedAt == nullptr) return false;
  const WallTime knownUntil = *reattachedAt - newsDelay;
  const bool wasNew = pod.createdAt >= knownUntil && pod.createdAt <= *reattachedAt;
  // A ReplicaSet that lags deletes its surplus later, when a pod that was unready may have turned ready.
  const bool lookedCrashed = world_.vms.at(pod.node).is(flaw::podsCrash) && pod.readySince >= knownUntil;
  return wasNew || lookedCrashed;
}

bool Witness::mayStopInService(const Pod& pod) {
  const App& app = *world_.appOf(pod);
  if (settings_.trafficDelay == 0s) return true;
  const bool isByController = !evicting && !deletedByUs_.contains(pod.uid);
  if (isByController && controllerMayStopInService(pod)) return true;
  const bool hasOtherEndpoint =
      isByController || surelyHadOtherEndpoint(world_, pod, heldUpSince.value_or(world_.wallNow()));
  const bool hasWay = (!world_.statusIsFixed || isSurged(pod)) && hasOtherEndpoint;
  if (hasWay) return false;
  // A hook is then all that there is, and no hook outlasts a control plane that lags.
  return acceptsDowntime(app) || app.spec.preStopSleep >= settings_.trafficDelay;
}

void Witness::checkIsNoEndpoint(const Pod& daemonPod, const Vm& vm) {
  const bool joinedTooLate = blindSince && vm.joinsAt >= *blindSince;
  if (lastNodesGo || joinedTooLate || acceptsDowntime(*world_.appOf(daemonPod))) return;
  if (world_.proxied.contains(daemonPod.uid))
    object(fmt::format("machine {} was removed while requests were sent to {}", vm.id, daemonPod.name));
}

void Witness::checkTrafficHasLeft(const Pod& pod) {
  const App& app = *world_.appOf(pod);
  if (!app.served || (!world_.isWithdrawn(pod) && !world_.answers(pod))) return;
  const bool isExcused = mayStopInService(pod);
  // Only a label keeps a pod out for as long as a balancer needs, and only a surged pod can lose one.
  const bool balancerCounts = app.podTargets && (isSurged(pod) || !acceptsDowntime(app));
  const auto judge = [=, this, toldAt = world_.now, name = pod.name, uid = pod.uid] {
    if (!world_.proxied.contains(uid) && !(balancerCounts && isBalancerTarget(world_, uid))) return;
    ++stoppedInService;
    const bool serverWentDownSince = world_.serverDownSince >= toldAt;
    if (!isExcused && !serverWentDownSince) object(name + " stopped while requests were sent to it");
  };
  app.spec.preStopSleep > 0s ? world_.after(app.spec.preStopSleep, judge) : judge();
}

}  // namespace snp::sim
