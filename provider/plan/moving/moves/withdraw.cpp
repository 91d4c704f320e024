// A withdrawal keeps a pod out of its Services until it is evicted. docs/traffic.md has the steps.
#include <algorithm>

#include "model/withdrawal.h"
#include "plan/moving/moves/moves.h"

namespace snp {
namespace {

// A replacement that its ReplicaSet has too many, or will have once a detached pod is back.
bool isSurplus(const Turn& turn, const PodToMove& toMove) {
  return !toMove.detached && (turn.status.returning > 0 || surplusPods(turn.status) > 0);
}

// What must stay ready beside a withdrawn pod. With no surge, the workload does without that pod for now.
int neededBeside(Turn& turn, const PodToMove& toMove) {
  if (isSurplus(turn, toMove)) return podsToKeep(turn);
  const int mayLack = turn.status.detached + turn.evictingDetached == 0 ? 1 : 0;
  // A ReplicaSet deletes the pods that are still starting before any that is ready.
  const int readySurplus =
      std::max(0, surplusPods(turn.status) - static_cast<int>(turn.status.starting.size()));
  return podsToKeep(turn) - mayLack + readySurplus;
}

// A proxy that has lost its watch would go on sending to the pod.
bool proxiesAreWatching(Turn& turn, const Pod& pod) {
  const auto& until = turn.view.drain.proxiesLagUntil;
  if (!until || !turn.view.traffic().needsWithdrawal(pod) || turn.decision.timers.hasPassed(*until))
    return true;
  turn.waitFor(MoveCondition::proxiesLag, {"the proxies to watch again, since the API server was away"});
  return false;
}

bool acceptsRisks(Turn& turn, const PodToMove& toMove, const Withdrawal& withdrawal) {
  // Its owner has asked for it to go.
  if (desiredPods(turn) == 0) return true;
  const auto& memory = turn.memory;
  const std::string& refusal =
      memory.readinessRefusal.empty() ? memory.labelsRefusal : memory.readinessRefusal;
  return std::ranges::all_of(requestFindings(turn.workload, toMove.method.consent, withdrawal, refusal),
                             [&](const Finding& harm) { return isAccepted(turn, harm); });
}

}  // namespace

Withdrawal withdrawalOf(const Turn& turn, const PodToMove& toMove, bool isSurplus) {
  const Pod& pod = *toMove.pod;
  const Traffic traffic = turn.view.traffic();
  const Names& going = turn.round.podsGoing;
  // Nothing answers on a node that is down.
  const Node* node = turn.view.nodes[pod.node].node;
  if (!pod.ready || node == nullptr || !node->ready || !traffic.needsWithdrawal(pod)) return {};
  // Its replacement may lack a label that was added to this pod alone, or may not be wanted any more.
  const bool surged = toMove.detached && traffic.servicesThatNeed(turn.workload, pod, going).empty();
  return traffic.choose(
      {turn.workload, pod, toMove.method.budgets, surged, !turn.memory.readinessRefusal.empty(),
       !turn.memory.labelsRefusal.empty(), isSurplus, departs(turn.view, pod)},
      going);
}

bool mayTakeTrafficFrom(Turn& turn, const PodToMove& toMove, const Withdrawal& withdrawal) {
  const Pod& pod = *toMove.pod;
  // Until the slices list a ready pod, their not listing it would prove nothing about its withdrawal.
  if (pod.ready && (turn.view.history.of(pod).slicesAgree == false || !proxiesAreWatching(turn, pod)))
    return false;
  return acceptsRisks(turn, toMove, withdrawal) && (!withdrawal.excludesNode || hasLeftBalancers(turn, pod));
}

bool mayLoseTrafficOnceSurged(Turn& turn, const PodToMove& toMove) {
  const PodToWithdraw surged{turn.workload,
                             *toMove.pod,
                             toMove.method.budgets,
                             true,
                             !turn.memory.readinessRefusal.empty(),
                             !turn.memory.labelsRefusal.empty()};
  return acceptsRisks(turn, toMove, turn.view.traffic().choose(surged, {}));
}

void withdraw(Turn& turn, const PodToMove& toMove, const Withdrawal& withdrawal, Evict eviction,
              bool isSurplus) {
  const Pod& pod = *toMove.pod;
  ServicePatch patch = ReadinessPatch{PodName::of(pod), pod.resourceVersion};
  if (withdrawal.way == Withdrawal::Way::labels) patch = withdrawLabelsPatch(pod, withdrawal.labels);
  const bool isRepeat = turn.view.history.of(pod).unlistedAt.has_value();
  turn.write(Withdraw{std::move(eviction), std::move(patch), toMove.method.guarded, isSurplus, isRepeat});
}

bool staysWithdrawn(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  if (isOutOfTime(turn) || turn.status.ready + turn.restoring < neededBeside(turn, toMove)) return false;
  if (!isSurplus(turn, toMove)) {
    const bool hasToGo = toMove.detached ? !goesBack(turn, toMove) : departs(turn.view, pod);
    if (!hasToGo || toMove.method.blocker || turn.refusalOf(pod) != nullptr) return false;
  }
  // A pod of another workload may be all that its Service has left.
  turn.decision.dependencies.otherPods |= turn.status.ready == 0;
  return !turn.view.traffic().isNeededBack(turn.workload, pod, turn.round.podsGoing,
                                           allows(toMove.method.consent, codes::lastEndpoint));
}

void evictOnceTrafficHasLeft(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const DrainView& view = turn.view;
  const auto& unlistedAt = view.history.of(pod).unlistedAt;
  if (!unlistedAt) {
    return turn.waitFor(MoveCondition::endpointsLag, pod,
                        {fmt::format("the EndpointSlices to drop {}", pod.key()), checkControllers});
  }
  if (!proxiesAreWatching(turn, pod)) return;
  Duration delay = view.traffic().delayFor(pod);
  if (withdrawnLabels(pod).empty() && delay > longestWithdrawalByReadiness) {
    // The user has accepted a shorter delay. If the kubelet keeps cutting even that short, half has to do.
    const int* repeats = lookUp(turn.memory.withdrawals, pod.uid);
    delay = longestWithdrawalByReadiness / (repeats != nullptr && *repeats > 1 ? 2 : 1);
  }
  const Instant proxiesKnowSince = std::max(*unlistedAt, view.drain.proxiesLagUntil.value_or(*unlistedAt));
  const bool peersServe = turn.status.settled >= neededBeside(turn, toMove) &&
                          (!toMove.detached || turn.status.reachable.value_or(1) > 0);
  if (!turn.decision.timers.hasPassed(proxiesKnowSince + delay) || !peersServe)
    return turn.waitFor(MoveCondition::podWithdrawn, pod, {fmt::format("traffic to leave {}", pod.key())});
  if (toMove.detached) return finishSurge(turn, toMove);
  withdrawOrEvict(turn, toMove, evictionOf(turn, toMove));
}

}  // namespace snp
