// An unready pod gets time to recover. After that, those that never worked go at once. One that has lapsed,
// or that runs and may hold data or a vote, is still a member of its group, and waits for its turn.
#include <algorithm>

#include "plan/method/workload_facts.h"
#include "plan/moving/groups.h"
#include "plan/moving/moves/moves.h"

namespace snp {
namespace {

constexpr Duration longestLapse = 30s;
// As long as Kubernetes itself leaves the pods of an unreachable node alone.
constexpr Duration longestNodeLapse = 5min;

bool isUnready(const PodToMove& toMove) {
  return !toMove.pod->ready && !toMove.pod->withdrawn && !toMove.detached;
}

bool hasNothingToLose(const Turn& turn, const Pod& pod) {
  const bool neverRan = pod.phase == PodPhase::pending || (isFailing(pod) && pod.restarts == 0);
  const NodeIndex::Entry& host = turn.view.nodes[pod.node];
  return !turn.status.keepsCount || neverRan || host.node == nullptr ||
         (host.isDown && isStateless(turn.workload, pod));
}

bool goesAtOnce(const Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const DrainView& view = turn.view;
  if (hasNothingToLose(turn, pod)) return true;
  // A failing probe or a silent kubelet does not mean that it has stopped voting.
  if (pod.anyContainerRuns && !isStateless(turn.workload, pod)) return false;
  if (view.nodes[pod.node].isDown) return true;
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

bool hasMemberToMoveFirst(Turn& turn) {
  if (!turn.memory.hasMembers) return false;
  return std::ranges::any_of(turn.status.podsToMove, [&](const PodToMove& toMove) {
    return isUnready(toMove) && !hasNothingToLose(turn, *toMove.pod) && isDue(turn, toMove) &&
           turn.refusalOf(*toMove.pod) == nullptr;
  });
}

bool hasHadTimeToRecover(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const DrainView& view = turn.view;
  // A crash loop gets no time: it is ready between its crashes, but never long enough to be moved as ready.
  if (hasNothingToLose(turn, pod) || cannotDoItsWork(pod)) return true;
  // If the node is only cut off, its kubelet stops every evicted member once it is back.
  const bool followsStrandedPod = view.nodes[pod.node].isDown && turn.status.strandedPod != nullptr;
  if (view.drain.goingBack && !followsStrandedPod) return true;
  const Duration patience = followsStrandedPod ? std::min(longestNodeLapse, view.settings.readyTimeout / 2)
                                               : std::min(longestLapse, view.settings.readyTimeout / 4);
  const auto& unreadySince = view.history.of(pod).unreadySince;
  if (!unreadySince || turn.decision.timers.hasPassed(*unreadySince + patience)) return true;
  turn.waitFor(MoveCondition::podLapsed, pod, {fmt::format("{} to be Ready again", pod.key())});
  return false;
}

void evictUnready(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool queues = !goesAtOnce(turn, toMove);
  if (!hasHadTimeToRecover(turn, toMove) || (queues && !isItsTurn(turn, pod))) return;
  if (!placeholderStands(turn, toMove)) return;
  if (turn.status.keepsCount && !hasRoom(turn, pod, turn.round.room.instead(turn.view, pod), true)) return;
  if (withdrawOrEvict(turn, toMove, evictionOf(turn, toMove)) && queues) notePodTakenOut(turn);
}

}  // namespace snp
