// Pods that were already unready are evicted at once. One that has lapsed since, as when we move its peer, is
// still a running member of its group, and waits for its turn.
#include <algorithm>

#include "plan/moving/groups.h"
#include "plan/moving/moves/moves.h"
#include "plan/moving/workload_facts.h"

namespace snp {
namespace {

constexpr Duration longestLapse = 30s;

bool isUnready(const PodToMove& toMove) {
  return !toMove.pod->ready && !toMove.pod->withdrawn && !toMove.detached;
}

bool goesAtOnce(const Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const DrainView& view = turn.view;
  const Node* node = view.nodes[pod.node].node;
  const bool neverRan = pod.phase == PodPhase::pending || (isFailing(pod) && pod.restarts == 0);
  if (!turn.status.keepsCount || node == nullptr || !node->ready || neverRan) return true;
  // The nodes that we go back from are the likely cause.
  if (view.drain.goingBack) return isFailing(pod) || surges(turn, toMove);
  if (view.history.of(pod).firstReadyAt) return false;
  // An earlier run may have seen it ready. The baseline tells how many were not.
  const int wanted =
      std::max(turn.status.attached, turn.workload.controller != nullptr ? desiredPods(turn) : 0);
  const auto unreadyAllAlong = std::ranges::count_if(turn.status.podsToMove, [&](const PodToMove& other) {
    return isUnready(other) && !view.history.of(*other.pod).firstReadyAt;
  });
  return unreadyAllAlong <= wanted - turn.memory.baseline.ready;
}

bool isItsTurn(Turn& turn, const Pod& pod) {
  // An ordered StatefulSet would not start a later pod again.
  const bool ordered = turn.workload.controller != nullptr && turn.workload.controller->ordered;
  const bool followsAnother =
      ordered && std::ranges::any_of(turn.status.podsToMove, [&](const PodToMove& other) {
        return isUnready(other) && other.pod->ordinal() < pod.ordinal() && isDue(turn, other);
      });
  const bool ownPodIsOut = turn.tookPodOut || turn.status.withdrawnAttached > 0 || awaitsReplacement(turn);
  return !followsAnother && !ownPodIsOut && groupsAllow(turn, pod, movingLock);
}

}  // namespace

int lapsedPods(const Turn& turn) {
  return static_cast<int>(std::ranges::count_if(turn.status.podsToMove, [&](const PodToMove& toMove) {
    return isUnready(toMove) && !goesAtOnce(turn, toMove);
  }));
}

bool hasHadTimeToRecover(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  // A crash loop gets no time: it is ready between its crashes, but never long enough to be moved as ready.
  if (goesAtOnce(turn, toMove) || turn.view.drain.goingBack || cannotDoItsWork(pod)) return true;
  const Duration patience = std::min(longestLapse, turn.view.settings.readyTimeout / 4);
  if (turn.decision.timers.hasHeld(MoveCondition::podLapsed, pod.uid, patience)) return true;
  turn.waitFor(MoveCondition::podLapsed, pod, {fmt::format("{} to be Ready again", pod.key())});
  return false;
}

void evictUnready(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool queues = !goesAtOnce(turn, toMove);
  if (queues && !(hasHadTimeToRecover(turn, toMove) && isItsTurn(turn, pod))) return;
  if (!placeholderStands(turn, toMove)) return;
  if (turn.status.keepsCount && !hasRoom(turn, pod, turn.round.room.instead(turn.view, pod), true)) return;
  if (withdrawOrEvict(turn, toMove, evictionOf(turn, toMove)) && queues) notePodTakenOut(turn);
}

}  // namespace snp
