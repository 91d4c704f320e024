// Undoes a pod's move. A ReplicaSet that gets a pod back and has too many deletes one with no warning.
#include <algorithm>

#include "model/detachment.h"
#include "plan/moving/detaching.h"
#include "plan/moving/moves/moves.h"

namespace snp {
namespace {

enum class GiveBack { atOnce, later, evictSurplusFirst, evictInstead };

bool hasToGo(const Turn& turn, const Pod& pod) {
  return turn.view.nodes[pod.node].leaving || turn.memory.rebalanced.contains(pod.uid);
}

GiveBack wayBack(Turn& turn, const PodToMove& detached) {
  const auto readyAttached = std::ranges::count_if(turn.workload.pods, [](const Pod* pod) {
    return !Detachment::of(*pod) && !pod->terminating() && (pod->ready || pod->withdrawn);
  });
  const bool fits = readyAttached + turn.reattaching < desiredPods(turn);
  if (fits || !detached.pod->ready || turn.view.traffic().delayFor(*detached.pod) == 0s)
    return GiveBack::atOnce;
  if (turn.status.withdrawnAttached > 0 || turn.acted) return GiveBack::later;

  const PodToMove* leaving = readyPodThatIsDue(turn);
  const PodToMove& toGo = leaving != nullptr ? *leaving : detached;
  if (turn.refusalOf(*toGo.pod) != nullptr || withdrawalOf(turn, toGo).way == Withdrawal::Way::none)
    return GiveBack::atOnce;
  if (&toGo == &detached) return GiveBack::evictInstead;
  if (surplusPods(turn.status) > 0) return GiveBack::later;
  return turn.status.ready <= podsToKeep(turn) ? GiveBack::atOnce : GiveBack::evictSurplusFirst;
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

const PodToMove* readyPodThatIsDue(Turn& turn) {
  const auto found = std::ranges::find_if(turn.status.podsToMove, [&](const PodToMove& toMove) {
    return toMove.pod->ready && isDue(turn, toMove);
  });
  return found != turn.status.podsToMove.end() ? &*found : nullptr;
}

bool goesBack(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool isKept = !hasToGo(turn, pod) && wayBack(turn, toMove) != GiveBack::evictInstead;
  return (isKept || isSurgeOver(turn, pod)) && reattachPatch(turn.view.snapshot, pod);
}

void giveBack(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  if (pod.withdrawn) return restore(turn, pod);
  const GiveBack way = hasToGo(turn, pod) ? GiveBack::atOnce : wayBack(turn, toMove);
  if (way == GiveBack::later) return;
  if (way == GiveBack::evictSurplusFirst) {
    const PodToMove& surplus = *readyPodThatIsDue(turn);
    withdrawOrEvict(turn, surplus, evictionOf(turn, surplus));
    return;
  }
  turn.round.actions.emplace_back(Reattach{*reattachPatch(turn.view.snapshot, pod)});
  ++turn.reattaching;
  turn.acted = true;
}

}  // namespace snp
