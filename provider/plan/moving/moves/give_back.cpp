// Undoes a pod's move. A ReplicaSet that gets a pod back and then has too many deletes one with no warning to
// its Services. So the surplus leaves first, like any other pod.
#include <algorithm>

#include "model/detachment.h"
#include "plan/moving/detaching.h"
#include "plan/moving/moves/moves.h"

namespace snp {
namespace {

// A replacement that has restarted must stay ready this long before an old pod is given up for it.
constexpr Duration provenAfter = 1min;
constexpr Duration quickestStart = 2s;

struct WayBack {
  enum class Kind { atOnce, afterSurplus, evictInstead };

  Kind kind = Kind::atOnce;
  std::optional<PodToMove> surplus;  // to take out now. None if enough are on their way
};

bool hasToGo(const Turn& turn, const Pod& pod) {
  return turn.view.nodes[pod.node].leaving || turn.memory.rebalanced.contains(pod.uid);
}

// Whether requests could reach the pod by the time that its ReplicaSet deletes it.
bool mayTakeRequests(Turn& turn, const Pod& pod) {
  if (pod.terminating() || Detachment::of(pod)) return false;
  const PodPast& past = turn.view.history.of(pod);
  // If its eviction is refused, it is left to the ReplicaSet, which deletes an unready pod first.
  if (turn.refusalOf(pod) != nullptr) return pod.ready;
  // The pod that follows one that we have only just evicted needs its whole time to start.
  const auto& evictedAt = turn.memory.lastEvictionAt;
  const bool hasJustAppeared = evictedAt && past.firstSeenAt >= *evictedAt &&
                               !turn.decision.timers.hasPassed(*evictedAt + quickestStart);
  return pod.ready || pod.withdrawn || (!pod.node.empty() && !hasJustAppeared);
}

// An unready pod if there is one, and else the youngest that may leave.
std::optional<PodToMove> chooseSurplus(Turn& turn, std::vector<const Pod*> pods) {
  std::ranges::stable_sort(pods, std::greater<>(),
                           [](const Pod* pod) { return std::pair(!pod->ready, pod->createdAt); });
  for (const Pod* pod : pods) {
    if (pod->withdrawn || turn.round.podsGoing.contains(pod->uid)) continue;
    PodToMove surplus{pod, turn.view.chooser.choose(turn.workload, *pod)};
    if (!pod->ready || turn.view.drain.givingBack || (departs(turn.view, *pod) && isDue(turn, surplus)))
      return surplus;
  }
  return std::nullopt;
}

// Whether finishing the surge would lose no request, and no good pod for a bad one.
bool isHarmlessToFinish(Turn& turn, const PodToMove& detached, const Pod& replacement) {
  const Instant readySince = turn.view.history.of(replacement).readySince.value_or(turn.view.now);
  const bool isSound = replacement.restarts == 0 || turn.decision.timers.hasPassed(readySince + provenAfter);
  return isSound && !detached.method.blocker && turn.refusalOf(*detached.pod) == nullptr &&
         withdrawalOf(turn, detached).risks.empty();
}

WayBack wayBack(Turn& turn, const PodToMove& detached) {
  using enum WayBack::Kind;
  const Pod& pod = *detached.pod;
  const Controller* controller = turn.workload.controller;
  // During an update its ReplicaSets share the replicas in a way that we cannot foresee.
  const bool isUpdating = controller == nullptr || controller->updating || controller->inCanary;
  if (hasToGo(turn, pod) || isUpdating || !(pod.ready || pod.withdrawn) ||
      !turn.view.traffic().needsWithdrawal(pod))
    return {atOnce};
  std::vector<const Pod*> attached = turn.workload.pods;
  std::erase_if(attached, [&](const Pod* peer) { return !mayTakeRequests(turn, *peer); });
  const auto tooMany = std::ssize(attached) + turn.returning + 1 - desiredPods(turn);
  if (tooMany <= 0) return {atOnce};
  if (tooMany <= std::ranges::count_if(attached, &Pod::withdrawn) + turn.surplusGoing) return {afterSurplus};

  const auto surplus = chooseSurplus(turn, std::move(attached));
  if (!surplus) return {turn.refusalOf(pod) == nullptr ? evictInstead : afterSurplus};
  const bool losesRequests = !withdrawalOf(turn, *surplus, true).risks.empty();
  if (losesRequests && isHarmlessToFinish(turn, detached, *surplus->pod)) return {evictInstead};
  return {afterSurplus, surplus};
}

// Returns false if nothing would be gained by it, so that the ReplicaSet may as well delete the pod.
bool takeOut(Turn& turn, const PodToMove& surplus) {
  const Pod& pod = *surplus.pod;
  WorkloadStatus& status = turn.status;
  if (!pod.ready) {
    turn.surplusGoing += withdrawOrEvict(turn, surplus, evictionOf(turn, surplus)) ? 1 : 0;
    return true;
  }
  const Withdrawal withdrawal = withdrawalOf(turn, surplus, true);
  const int settledPeers = status.settled - (status.slowestPod == &pod ? 0 : 1);
  if (settledPeers < podsToKeep(turn) || !mayTakeTrafficFrom(turn, surplus, withdrawal)) return true;
  if (withdrawal.way == Withdrawal::Way::none) return false;
  if (!turn.hasFreeWrite()) return true;
  withdraw(turn, surplus, withdrawal, {.pod = PodName::of(pod), .workload = turn.workload.uid}, true);
  turn.round.podsGoing.insert(pod.uid);
  status.settled = settledPeers;
  ++turn.surplusGoing;
  return true;
}

// An edit ends a surge. A scaling that leaves it whole does not, or it would never end beside a busy HPA.
bool isSurgeOver(Turn& turn, const Pod& pod) {
  const bool changed = changedSinceDetached(turn.workload, pod);
  const bool isWhole = turn.status.ready > podsToKeep(turn) + surplusPods(turn.status);
  if (changed && isWhole && !turn.workload.controller->hasSeenLastEdit()) return false;
  return turn.memory.surgeRefused || (changed && !(isWhole && turn.workload.controller->isAtRest()));
}

void restore(Turn& turn, const Pod& pod) {
  if (!turn.hasFreeWrite()) return;
  PodPatch labels{PodName::of(pod)};
  restoreLabels(pod, labels);
  const ReadinessPatch readiness{PodName::of(pod), pod.resourceVersion, true};
  turn.write(
      Restore{PodName::of(pod), turn.workload.uid, labels.labels.empty() ? ServicePatch(readiness) : labels});
  ++turn.restoring;
}

}  // namespace

bool isOutOfTime(Turn& turn) {
  if (!turn.view.drain.givingBack || turn.status.podsToMove.empty()) return false;
  const Duration planned = turn.status.settleTime + turn.view.traffic().delayFor(*turn.workload.pods.front());
  return turn.decision.timers.hasHeld(MoveCondition::podsReturn, turn.workload.uid,
                                      turn.view.drain.patience + planned);
}

bool goesBack(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool isKept = !hasToGo(turn, pod) && wayBack(turn, toMove).kind != WayBack::Kind::evictInstead;
  return (isKept || (!pod.withdrawn && isSurgeOver(turn, pod))) && reattachPatch(turn.view.snapshot, pod);
}

void giveBack(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const WayBack way = toMove.detached ? wayBack(turn, toMove) : WayBack{};
  turn.returning += toMove.detached ? 1 : 0;
  if (pod.withdrawn) return restore(turn, pod);
  if (isOutOfTime(turn)) return;
  if (way.kind == WayBack::Kind::afterSurplus && (!way.surplus || takeOut(turn, *way.surplus))) return;
  auto patch = reattachPatch(turn.view.snapshot, pod);
  if (!patch || !turn.hasFreeWrite()) return;
  turn.write(Reattach{std::move(*patch)});
}

}  // namespace snp
