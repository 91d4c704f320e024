// A withdrawal keeps a pod out of its Services until it is evicted.
#include <algorithm>

#include "model/withdrawal.h"
#include "plan/moving/moves/moves.h"

namespace snp {
namespace {

// What must stay ready beside a withdrawn pod. With no surge, the workload does without that pod for now.
int neededBeside(Turn& turn) {
  const int mayLack = turn.status.detached + turn.evictingDetached == 0 ? 1 : 0;
  return podsToKeep(turn) - mayLack + surplusPods(turn.status);
}

}  // namespace

Withdrawal withdrawalOf(const Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const Traffic traffic = turn.view.traffic();
  const Names& going = turn.round.podsGoing;
  // Nothing answers on a node that is down.
  const Node* node = turn.view.nodes[pod.node].node;
  if (!pod.ready || node == nullptr || !node->ready || traffic.delayFor(pod) == 0s) return {};
  // Its replacement may lack a label that was added to this pod alone, or may not be wanted any more.
  const bool surged = toMove.detached && traffic.servicesThatNeed(turn.workload, pod, going).empty();
  return traffic.choose({turn.workload, pod, toMove.method.budgets, surged,
                         !turn.memory.readinessRefusal.empty(), !turn.memory.labelsRefusal.empty()},
                        going);
}

bool mayTakeTrafficFrom(Turn& turn, const PodToMove& toMove, const Withdrawal& withdrawal) {
  // Its owner has asked for it to go.
  if (desiredPods(turn) == 0) return true;
  const auto& memory = turn.memory;
  const std::string& refusal =
      memory.readinessRefusal.empty() ? memory.labelsRefusal : memory.readinessRefusal;
  return std::ranges::all_of(requestFindings(turn.workload, toMove.method.consent, withdrawal, refusal),
                             [&](const Finding& harm) { return isAccepted(turn, harm); });
}

bool staysWithdrawn(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  if (turn.status.ready + turn.restoring < neededBeside(turn)) return false;
  if (toMove.method.blocker || turn.refusalOf(pod) != nullptr) return false;
  const bool isHome = toMove.detached && turn.view.drain.goingBack && !turn.view.nodes[pod.node].leaving;
  if (isHome && readyPodThatIsDue(turn) != nullptr) return false;
  // A pod of another workload may be all that its Service has left.
  turn.decision.dependencies.otherPods |= turn.status.ready == 0;
  return !turn.view.traffic().emptiesService(turn.workload, pod, turn.round.podsGoing);
}

void evictOnceTrafficHasLeft(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const DrainView& view = turn.view;
  Duration delay = view.traffic().delayFor(pod);
  if (withdrawnLabels(pod).empty()) delay = std::min(delay, longestWithdrawalByReadiness);
  const bool trafficHasLeft =
      turn.decision.timers.hasPassed(view.now - view.history.withdrawnFor(pod) + delay);
  const bool peersServe = turn.status.settled >= neededBeside(turn) &&
                          (!toMove.detached || turn.status.reachable.value_or(1) > 0);
  if (!trafficHasLeft || !peersServe)
    return turn.waitFor(MoveCondition::podWithdrawn, pod, {fmt::format("traffic to leave {}", pod.key())});
  if (toMove.detached) return finishSurge(turn, toMove);
  withdrawOrEvict(turn, toMove, evictionOf(turn, toMove));
}

}  // namespace snp
