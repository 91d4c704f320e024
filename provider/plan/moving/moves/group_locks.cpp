#include "plan/moving/groups.h"
#include "plan/moving/moves/moves.h"

namespace snp {
namespace {

constexpr Duration otherRolloutPollInterval = 500ms;

void lockGroups(Turn& turn, bool forReplacement) {
  const Workload& workload = turn.workload;
  const Labels& lastKnown =
      workload.controller != nullptr ? workload.controller->podLabels : turn.memory.podLabels;
  const Pod likeItsPods{
      .ns = workload.ns,
      .labels = workload.pods.empty() ? SharedLabels(lastKnown) : workload.pods.front()->labels,
      .annotations = turn.memory.podAnnotations};
  auto& locks = turn.decision.locks;
  for (const auto& group : groupsOf(turn.view.chooser.namespaces(), workload, likeItsPods)) {
    locks.push_back(shortLock(group));
    if (forReplacement) locks.push_back(movingLock(group));
  }
  turn.round.locks.insert(locks.begin(), locks.end());
}

}  // namespace

bool groupsAllow(Turn& turn, const Pod& pod, std::string (*lockOn)(const std::string&)) {
  for (const auto& group : groupsOf(turn.view.chooser.namespaces(), turn.workload, pod)) {
    const std::string lock = lockOn(group);
    if (!turn.round.locks.contains(lock) && !turn.round.others.has(lock)) continue;
    turn.decision.dependencies.locks.insert(lock);
    turn.waitFor(MoveCondition::groupIsShort,
                 {fmt::format("the other pods of {} to be ready before {} moves", group, pod.key())});
    return false;
  }
  const std::string rollout = rolloutMovingGroupOf(turn.view, turn.workload, pod);
  if (rollout.empty()) return true;
  turn.decision.timers.setAlarm(turn.view.now + otherRolloutPollInterval);
  turn.waitFor(
      MoveCondition::movedByOtherRollout,
      {fmt::format("another pool's rollout ({}) to move the peers of {}", rollout, turn.workload.key())});
  return false;
}

bool awaitsReplacement(Turn& turn) {
  return turn.status.settled + lapsedPods(turn) < podsToKeep(turn) || turn.status.awaitsMember;
}

bool isShort(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  return status.keepsCount &&
         (status.settled < podsToKeep(turn) || status.awaitsMember || hasMemberToMoveFirst(turn));
}

void lockGroupsIfShort(Turn& turn) {
  if (isShort(turn) && !hasOwnerGivenUp(turn)) lockGroups(turn, awaitsReplacement(turn));
}

void notePodTakenOut(Turn& turn) {
  turn.tookPodOut = true;
  lockGroups(turn, true);
}

}  // namespace snp
