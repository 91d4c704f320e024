// The part of WorkloadMover that takes one pod at a time from a group, be that pod ready or not.
#include <algorithm>

#include "plan/moving/groups.h"
#include "plan/moving/workload_facts.h"
#include "plan/moving/workload_mover.h"

namespace snp {
namespace {

constexpr Duration longestLapse = 30s;
constexpr Duration otherRolloutPollInterval = 500ms;

bool isUnready(const PodToMove& toMove) {
  return !toMove.pod->ready && !toMove.pod->withdrawn && !toMove.detached;
}

}  // namespace

// A pod can turn unready because we have moved its peer, or what it depends on. It is then still a member
// that runs, and its loss is a loss.
bool WorkloadMover::skipsQueue(const PodToMove& toMove) const {
  const Pod& pod = *toMove.pod;
  const Node* node = view_.nodes[pod.node].node;
  const bool neverRan = pod.phase == PodPhase::pending || (isFailing(pod) && pod.restarts == 0);
  if (!status_.keepsCount || node == nullptr || !node->ready || neverRan) return true;
  // The nodes that we go back from are the likely cause.
  if (view_.drain.goingBack) return isFailing(pod) || surges(toMove);
  if (view_.history.hasBeenReady(pod)) return false;
  // An earlier run may have seen it ready. The baseline tells how many were not.
  const int wanted = std::max(status_.attached, workload_.controller != nullptr ? desired() : 0);
  const auto unreadyAllAlong = std::ranges::count_if(status_.podsToMove, [&](const PodToMove& other) {
    return isUnready(other) && !view_.history.hasBeenReady(*other.pod);
  });
  return unreadyAllAlong <= wanted - memory_.baseline.ready;
}

int WorkloadMover::lapsedPods() const {
  return static_cast<int>(std::ranges::count_if(
      status_.podsToMove, [&](const PodToMove& toMove) { return isUnready(toMove) && !skipsQueue(toMove); }));
}

bool WorkloadMover::hasHadTimeToRecover(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  // A crash loop can be ready between its crashes, and yet never for long enough to be moved as a ready pod.
  if (skipsQueue(toMove) || view_.drain.goingBack || cannotDoItsWork(pod)) return true;
  const Duration patience = std::min(longestLapse, view_.settings.readyTimeout / 4);
  if (timers_.hasHeld(MoveCondition::podLapsed, pod.uid, patience)) return true;
  waitFor(MoveCondition::podLapsed, pod, {fmt::format("{} to be Ready again", pod.key())});
  return false;
}

void WorkloadMover::evictUnready(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool queues = !skipsQueue(toMove);
  if (queues && !(hasHadTimeToRecover(toMove) && isTurnOfUnready(toMove))) return;
  if (!fenceIsInPlace(pod) || (status_.keepsCount && !hasRoom(pod, round_.room.instead(view_, pod), true)))
    return;
  if (evict(toMove, evictionOf(toMove)) && queues) takePodOut();
}

bool WorkloadMover::isTurnOfUnready(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  // An ordered StatefulSet would not start a later pod again.
  const bool ordered = workload_.controller != nullptr && workload_.controller->ordered;
  const bool followsAnother =
      ordered && std::ranges::any_of(status_.podsToMove, [&](const PodToMove& other) {
        return isUnready(other) && other.pod->ordinal() < pod.ordinal() && isDue(other);
      });
  const bool ownPodIsOut = tookPodOut_ || status_.withdrawnAttached > 0 || awaitsReplacement();
  return !followsAnother && !ownPodIsOut && groupsAllow(pod, movingHold);
}

bool WorkloadMover::groupsAllow(const Pod& pod, std::string (*holdOn)(const std::string&)) {
  for (const auto& group : groupsOf(view_.chooser.namespaces(), pod)) {
    const std::string hold = holdOn(group);
    if (!round_.holds.contains(hold) && !round_.others.has(hold)) continue;
    decision_.dependencies.holds.insert(hold);
    waitFor(MoveCondition::groupIsShort,
            {fmt::format("the other pods of {} to be ready before {} moves", group, pod.key())});
    return false;
  }
  const std::string rollout = rolloutMovingGroupOf(view_, workload_, pod);
  if (rollout.empty()) return true;
  timers_.setAlarm(view_.now + otherRolloutPollInterval);
  waitFor(MoveCondition::movedByOtherRollout,
          {fmt::format("another pool's rollout ({}) to move the peers of {}", rollout, workload_.key())});
  return false;
}

bool WorkloadMover::awaitsReplacement() const {
  return status_.settled + lapsedPods() < readyToGoOn();
}

// One that nothing waits for any more must not keep its group waiting.
bool WorkloadMover::isShort() const {
  return status_.keepsCount && status_.settled < readyToGoOn() && !hasOwnerGivenUp();
}

void WorkloadMover::holdGroups(bool forReplacement) {
  const Controller* controller = workload_.controller;
  const Pod likeItsPods{.ns = workload_.ns,
                        .labels = !workload_.pods.empty() ? workload_.pods.front()->labels
                                  : controller != nullptr ? controller->podLabels
                                                          : memory_.podLabels};
  for (const auto& group : groupsOf(view_.chooser.namespaces(), likeItsPods)) {
    decision_.holds.push_back(shortHold(group));
    if (forReplacement) decision_.holds.push_back(movingHold(group));
  }
  round_.holds.insert(decision_.holds.begin(), decision_.holds.end());
}

void WorkloadMover::holdGroupsIfShort() {
  if (isShort()) holdGroups(awaitsReplacement());
}

void WorkloadMover::takePodOut() {
  tookPodOut_ = true;
  holdGroups(true);
}

}  // namespace snp
