// A surge detaches a pod from its ReplicaSet, which starts a replacement while the pod goes on serving.
#include <algorithm>

#include "model/detachment.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/detaching.h"
#include "plan/moving/moves/moves.h"
#include "plan/moving/spread.h"

namespace snp {
namespace {

bool quotaWillBeFreed(const Round& round, const std::string& ns) {
  const auto isGoing = [&](const auto& entry) {
    const Pod& pod = entry.second;
    return pod.terminating() ? !isStuckTerminating(pod, round.view.wallNow) : Detachment::of(pod).has_value();
  };
  const auto willGo = [&](const Action& action) {
    const auto* detach = std::get_if<Detach>(&action);
    return detach != nullptr && detach->patch.pod.ns == ns;
  };
  const auto pods = inNamespace(round.view.snapshot.pods, ns);
  return std::ranges::any_of(round.actions, willGo) || std::any_of(pods.begin(), pods.end(), isGoing);
}

// Evicting instead costs capacity, so the obstacle must first outlast all that could clear it.
void waitOrGiveUp(Turn& turn, const std::string& obstacle, bool mayPass) {
  if (turn.acted || turn.status.inFlight()) return;
  turn.cannotSurge =
      !mayPass && turn.decision.timers.hasHeld(MoveCondition::surgeImpossible, turn.workload.uid, statusLag);
  if (turn.cannotSurge) return;
  turn.waitFor(MoveCondition::surgeAwaitsRoom,
               {fmt::format("room for an extra pod of {} ({})", turn.workload.key(), obstacle)});
}

// Where the extra pod would go. None if the surge cannot start now.
std::optional<Fit> roomToSurge(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const Controller& controller = *turn.workload.controller;
  if (isSurgeUsedUp(controller, turn.status.attached, turn.status.detached + turn.evictingDetached,
                    toMove.method)) {
    if (controller.updating) waitOrGiveUp(turn, updateHasUsedUpSurge, false);
    return std::nullopt;
  }
  Room& room = turn.round.room;
  const Quota* quota = room.quotaAgainst(turn.view, pod);
  Fit fit;
  const std::string obstacle = whyNoRoomToSurge(
      quota, [&] { return fit = room.beside(turn.view, pod); }, [&] { return room.instead(turn.view, pod); });
  if (obstacle.empty() && fit.fits()) return fit;
  turn.decision.dependencies.otherPods = true;
  if (!obstacle.empty()) {
    waitOrGiveUp(turn, obstacle, quota != nullptr && quotaWillBeFreed(turn.round, pod.ns));
    return std::nullopt;
  }
  // One Pending pod makes an autoscaler add a node, and harms nobody. The exception is one with an affinity:
  // it counts as a move, and so keeps the pod that it follows from being the first to be evicted.
  const auto followsItself = [&](const AffinityTerm& term) {
    return term.pods && term.pods->matches(pod.labels);
  };
  const bool pendingIsHarmless =
      fit.obstacle != Fit::Obstacle::affinity && std::ranges::none_of(pod.spec->affinity, followsItself);
  if (turn.status.detached > 0 || !hasRoom(turn, pod, fit, pendingIsHarmless)) return std::nullopt;
  return fit;
}

void detach(Turn& turn, const PodToMove& toMove, bool rebalances) {
  turn.beginMove();
  turn.write(Detach{detachPatch(turn.workload, *toMove.pod, turn.view.drain.lineage), turn.workload.uid,
                    turn.readyBeforeMove, rebalances, !turn.memory.rehearsed,
                    replacementToRehearse(turn, toMove, false)});
}

}  // namespace

bool surges(const Turn& turn, const PodToMove& toMove) {
  return toMove.method.maySurge && !turn.memory.surgeRefused && !turn.memory.detachRefused;
}

void startSurges(Turn& turn) {
  if (turn.returning > 0 || turn.status.withdrawnAttached > 0) return;
  for (const auto& toMove : turn.status.podsToMove) {
    if (!toMove.pod->ready || !isDue(turn, toMove) || !surges(turn, toMove)) continue;
    if (!mayStart(turn, toMove) || !mayLoseTrafficOnceSurged(turn, toMove) ||
        !placeholderStands(turn, toMove))
      return;
    const auto fit = roomToSurge(turn, toMove);
    if (!fit) return;
    turn.round.room.reserve(*toMove.pod, *fit);
    detach(turn, toMove, false);
    ++turn.status.detached;
    ++turn.detaching;
    // The others follow once the server has allowed this one.
    if (!turn.memory.rehearsed) return;
  }
}

void rebalance(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  const bool hasMoved = status.podsToMove.empty() && status.slowestPod == nullptr;
  if (!turn.workload.canSurge() || !hasMoved || turn.workload.controller->updating) return;
  const Pod* pod = podToRebalance(turn.view, turn.workload);
  if (pod == nullptr) return;
  const Names& rebalanced = turn.memory.rebalanced;
  if (std::ssize(rebalanced) >= desiredPods(turn) && !rebalanced.contains(pod->uid)) return;
  const PodToMove toMove{pod, turn.view.chooser.choose(turn.workload, *pod)};
  if (!mayStart(turn, toMove) || !isDue(turn, toMove) || !surges(turn, toMove) ||
      status.attached > desiredPods(turn))
    return;
  // Its node stays, and so must stay in the load balancers.
  if (turn.view.traffic().choose({turn.workload, *pod, toMove.method.budgets, true}).excludesNode) return;
  Room& room = turn.round.room;
  if (room.quotaAgainst(turn.view, *pod) == nullptr && room.beside(turn.view, *pod).fits())
    return detach(turn, toMove, true);
  turn.decision.dependencies.otherPods = true;
}

bool isReplaced(Turn& turn, const PodToMove& toMove) {
  const WorkloadStatus& status = turn.status;
  const int needed = podsToKeep(turn) + surplusPods(status);
  // The controller's next status tells a scaling, which the surge survives, from an update.
  const bool editIsUnclear =
      changedSinceDetached(turn.workload, *toMove.pod) && !turn.workload.controller->hasSeenLastEdit();
  if (editIsUnclear && status.ready > needed) return false;
  if (desiredPods(turn) == 0) return true;
  if (!toMove.pod->ready) return status.settled >= needed || hasHadTimeToRecover(turn, toMove);
  return status.settled > needed && status.reachable.value_or(1) > 0;
}

void finishSurge(Turn& turn, const PodToMove& toMove) {
  if (toMove.method.blocker || !withdrawOrEvict(turn, toMove, evictionOf(turn, toMove))) return;
  --turn.status.detached;
  ++turn.evictingDetached;
  if (toMove.pod->ready) --turn.status.settled;
  if (toMove.pod->withdrawn) --turn.status.withdrawnDetached;
}

}  // namespace snp
