// Says what a workload waits for, and when patience has run out.
#include <algorithm>

#include "model/offers.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/moves/moves.h"
#include "plan/overrides.h"

namespace snp {
namespace {

// A blocker that appears mid-run, such as a debugging pod, often goes as quickly.
constexpr Duration blockerPatience = 30s;
constexpr Duration ownerPatience = 30s;
constexpr Duration ownerPollInterval = 5s;
// A kubelet can cut one withdrawal short. So many in a row mean that something else undoes them.
constexpr int mostWithdrawals = 10;

std::string creationProblem(const DrainView& view, const Workload& workload) {
  Names uids = view.index.ownedBy(workload.uid);
  uids.insert(workload.uid);
  for (const auto& uid : uids) {
    const Controller* controller = lookUp(view.snapshot.controllers, uid);
    if (controller != nullptr && !controller->problem.empty())
      return fmt::format(" ({})", controller->problem);
  }
  return {};
}

bool budgetHoldsUnready(const Turn& turn, const Pod& pod) {
  const auto* refusal = turn.refusalOf(pod);
  return refusal != nullptr && refusal->byBudget && !pod.ready && !pod.withdrawn;
}

void awaitPodToMove(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  if (const auto& blocker = toMove.method.blocker) {
    turn.waitFor(MoveCondition::podBlocked, pod,
                 {.text = fmt::format("{} to be able to move: {}", blocker->subject, blocker->cause),
                  .wayOn = adviceOf(*blocker),
                  .limit = toMove.method.blockerMayPass ? std::nullopt : std::optional(blockerPatience)});
  } else if (const auto* refusal = turn.refusalOf(pod)) {
    const bool hopeless = budgetHoldsUnready(turn, pod) && !toMove.method.guarded;
    turn.waitFor(
        MoveCondition::evictionRefused, pod,
        {.text = fmt::format("the eviction of {} to be allowed ({})", pod.key(), refusal->message),
         .wayOn = hopeless ? "That pod is not Ready: fix it, or set unhealthyPodEvictionPolicy: "
                             "AlwaysAllow on its budget."
                           : "Find out what its budget or webhook waits for, and let that finish.",
         .limit = hopeless ? std::optional(turn.view.settings.readyTimeout) : std::nullopt},
        // The budget may open once a peer has moved and is ready, so each of those restarts the wait.
        {turn.memory.moves, turn.status.steady});
  } else if (toMove.method.move == Move::wait && !toMove.detached && !isDue(turn, toMove)) {
    turn.waitFor(
        MoveCondition::podRunsToItsEnd, pod,
        {.text = fmt::format("{} to end", pod.key()),
         .wayOn = "Let it finish, raise rollout.timeout, or set evictAfter for it in rollout.overrides."});
  }
}

// Under a leader lock, the replacement runs but fails its probe for as long as the old pod is ready.
std::string leaderLockHint(const Turn& turn, const Pod& replacement) {
  const bool failsOnlyItsProbe =
      replacement.phase == PodPhase::running && !replacement.ready && !isFailing(replacement) &&
      !turn.view.history.of(replacement).firstReadyAt &&
      (replacement.problem.empty() || replacement.reason() == "ContainersNotReady");
  const bool takesOutsideTraffic =
      std::ranges::any_of(turn.view.traffic().servicesOf(replacement), &Service::isExposed);
  if (turn.status.detached == 0 || turn.status.ready > 1 || !failsOnlyItsProbe || takesOutsideTraffic)
    return {};
  return "If it turns ready only once the old pod has gone, as under a leader lock, give it move: evict and "
         "allowGap in rollout.overrides. It then has no ready pod while it moves.";
}

// Only its /scale subresource tells whether an operator still wants the pod that went.
void awaitOwner(Turn& turn, ErrorKind onExpiry) {
  const Workload& workload = turn.workload;
  MoveTimers& timers = turn.decision.timers;
  if (timers.hasHeld(MoveCondition::replacementMissing, workload.uid, ownerPollInterval) &&
      turn.memory.owner && timers.hasPassed(turn.memory.askedAt.value_or(Instant()) + ownerPollInterval)) {
    turn.round.actions.emplace_back(AskReplicas{workload.ns, *turn.memory.owner});
    turn.decision.dependencies.nextStep = true;
  }
  if (hasOwnerGivenUp(turn)) return;
  turn.waitFor(
      MoveCondition::ownerAwaited,
      {.text = fmt::format("the owner of {} to start a replacement", workload.key()),
       .wayOn = adviceOf(findingOn(workload, {}, codes::noController, "", "Check that its operator runs.")),
       .limit = turn.view.settings.readyTimeout + ownerPollInterval,
       .onExpiry = onExpiry});
}

// No replacement can start while the pod that it is for is still there. That pod has a wait of its own.
bool oldPodComesFirst(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  const bool budgetKeepsOne = std::ranges::any_of(status.podsToMove, [&](const PodToMove& toMove) {
    return budgetHoldsUnready(turn, *toMove.pod) && !toMove.detached;
  });
  if (budgetKeepsOne || status.detached > 0) return budgetKeepsOne;
  return !status.stopping.empty() || status.withdrawnAttached > 0 ||
         (lapsedPods(turn) > 0 && !awaitsReplacement(turn));
}

// `problem` is why no replacement is created, if none is.
bool areNewNodesToBlame(const Turn& turn, const std::string& problem) {
  const Pod* pod = turn.status.slowestPod;
  if (turn.memory.baseline.broken || turn.memory.edited || !turn.status.otherRollout.empty()) return false;
  // A webhook that does not answer may itself have moved to the new nodes.
  if (pod == nullptr) return problem.empty() || problem.find("failed calling") != std::string::npos;
  return pod->reason() != "SchedulingGated" && (pod->node.empty() || turn.view.nodes[pod->node].arrival);
}

// Only a person or the cloud can say that a machine is off.
std::string howToEndMachine(const std::string& node) {
  return fmt::format(
      "Remove that machine in the cloud or, once it is sure to be off, run `kubectl delete node {}`.", node);
}

void awaitReplacement(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  const Workload& workload = turn.workload;
  const Pod* slowestPod = status.slowestPod;
  if (status.strandedPod != nullptr && (slowestPod == nullptr || isFailing(*slowestPod)))
    return awaitStrandedPod(turn);
  if (slowestPod == nullptr && oldPodComesFirst(turn)) return;

  const std::string problem = slowestPod == nullptr ? creationProblem(turn.view, workload) : "";
  Wait wait{.limit = turn.view.settings.readyTimeout + status.settleTime,
            .onExpiry = areNewNodesToBlame(turn, problem) ? ErrorKind::unhealthy : ErrorKind::blocked};
  if (status.unlistedIn != nullptr) {
    return turn.waitFor(MoveCondition::endpointsLag, *slowestPod,
                        {fmt::format("{} {}", slowestPod->key(), status.slowestPodLacks), checkControllers});
  }
  if (slowestPod != nullptr) {
    wait.text = fmt::format("{} {}", slowestPod->key(), status.slowestPodLacks);
    wait.wayOn = leaderLockHint(turn, *slowestPod);
  } else if (status.reachable == 0 && status.settled > podsToKeep(turn)) {
    wait.text = fmt::format("a pod of {} on a node that its balancer reaches", workload.key());
    wait.wayOn = "Keep its pods on this pool with a node selector on safenodepool/pool.";
    wait.onExpiry = ErrorKind::blocked;
  } else if (const auto earlier = unreadyPodsBefore(workload, status.attached); !earlier.empty()) {
    const Pod& pod = *earlier.front();
    wait.text =
        fmt::format("{} to be Ready, since its StatefulSet starts no later pod before that", pod.key());
    wait.wayOn = turn.view.nodes[pod.node].isDown
                     ? fmt::format("Its node is down. {}", howToEndMachine(pod.node))
                     : "Fix that pod.";
    wait.onExpiry = ErrorKind::blocked;
  } else if (turn.memory.baseline.customOwner) {
    return awaitOwner(turn, wait.onExpiry);
  } else {
    wait.text = fmt::format("{} to start a replacement{}", workload.key(), problem);
  }
  // The time starts again with each pod that we move, that an ordered StatefulSet starts, or that another
  // rollout moves.
  const bool ordered = workload.controller != nullptr && workload.controller->ordered;
  // A wait for pods that were starting beforehand must not use up the time of the first replacement.
  const bool hasBegunToMove = turn.memory.readyBeforeMove > 0;
  const auto leftForOthers = std::ranges::count_if(workload.pods, [&](const Pod* pod) {
    return !pod->terminating() && turn.view.otherRollouts.nodes().contains(pod->node);
  });
  // Our cordoned nodes can keep a spread pod Pending, which must not use up its time to start.
  const bool isHeldBySpread = turn.round.memory.heldBySpread.contains(workload.uid);
  turn.waitFor(
      isHeldBySpread ? MoveCondition::replacementHeldBySpread : MoveCondition::replacementAwaited,
      std::move(wait),
      {turn.memory.moves, ordered ? status.attached : int{hasBegunToMove}, static_cast<int>(leftForOthers)});
}

// This wait has no limit, since noteAwaitedMember() ends it.
void awaitMember(Turn& turn) {
  const Pod* pod = turn.status.slowestPod;
  turn.waitFor(MoveCondition::memberAwaited,
               {pod != nullptr ? fmt::format("{} {}", pod->key(), turn.status.slowestPodLacks)
                               : fmt::format("the members of {} to be ready", turn.workload.key())},
               {turn.memory.moves});
}

// A workload that had been crashing is owed less than was ready. A replacement still gets its time to start.
bool replacementIsStarting(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  if (!turn.memory.baseline.broken || status.ignoreHealth || turn.view.drain.goingBack) return false;
  const bool isToCome = !status.starting.empty() || status.attached < desiredPods(turn);
  return isToCome && status.ready < podsToKeep(turn);
}

bool lacksReplacement(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  // Once the workload has moved, a fresh pod replaces no old one, so it need not have settled.
  const int counting = turn.memory.fewestWantedSinceMoved ? status.ready : status.settled;
  if (status.podsToMove.empty())
    return counting < owedPods(status, turn.memory) || replacementIsStarting(turn);
  // A write can be slow, so a replacement's time starts only once its old pod is seen detached.
  const bool surging = status.detached - status.withdrawnDetached > turn.detaching;
  return status.settled < podsToKeep(turn) + (surging ? 1 : 0) || (surging && status.reachable == 0);
}

// Empty if the workload's moves lead somewhere.
std::string whyMovesNeverEnd(const Turn& turn) {
  if (!turn.status.podsToMove.empty() && turn.memory.moves > 3 * turn.memory.mostPods + 10) {
    return fmt::format(
        "the replacements of {} keep landing on the nodes that are to go. Remove what ties its pods to them, "
        "such as a nodeName.",
        turn.workload.key());
  }
  for (const auto& toMove : turn.status.podsToMove) {
    const int* withdrawals = lookUp(turn.memory.withdrawals, toMove.pod->uid);
    if (withdrawals == nullptr || *withdrawals < mostWithdrawals || toMove.pod->withdrawn) continue;
    return fmt::format(
        "{} keeps being put back into its Services before its traffic has left. Its kubelet does so every "
        "10s, which a slow control plane can use up. Give its containers a preStop sleep action, or lower "
        "rollout.trafficDelay.",
        toMove.pod->key());
  }
  return {};
}

}  // namespace

void addWaits(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  const Workload& workload = turn.workload;
  for (const auto& toMove : status.podsToMove) awaitPodToMove(turn, toMove);
  for (const Pod* pod : status.stopping)
    turn.waitFor(MoveCondition::podStops, *pod, {fmt::format("{} to stop", pod->key())});
  if (!status.otherRollout.empty() && !status.podsToMove.empty()) {
    turn.waitFor(MoveCondition::movedByOtherRollout, {fmt::format("another pool's rollout ({}) to move {}",
                                                                  status.otherRollout, workload.key())});
  }
  if (const auto& refusal = turn.memory.replacementRefusal; refusal && !status.podsToMove.empty()) {
    const ReplacementProblem& problem = refusal->problem;
    turn.waitFor(MoveCondition::replacementRefused,
                 {.text = fmt::format("{} to be safe to move: {}", workload.key(), problem.cause),
                  .wayOn = adviceOf(findingOn(workload, {}, problem.code, problem.cause, problem.wayOn)),
                  .limit = problem.mayPass() ? turn.view.settings.readyTimeout : blockerPatience},
                 {problem.mayPass() ? 1 : 0});
  }
  if (lacksReplacement(turn)) {
    awaitReplacement(turn);
  } else if (status.awaitsMember && !status.inFlight()) {
    awaitMember(turn);
  }
  // A scale-down takes the highest ordinals, so those may not stand in for a pod that is missing.
  if (workload.traits.keepsPodNames && status.podsToMove.empty() && workload.controller != nullptr &&
      !workload.controller->hasSeenLastEdit()) {
    turn.waitFor(
        MoveCondition::updateRuns,
        {fmt::format("{} {} to act on its last edit", workload.kind, workload.key()), checkControllers});
  }
  if (std::string why = whyMovesNeverEnd(turn); !why.empty())
    turn.decision.failure = Error{ErrorKind::blocked, std::move(why)};
}

void awaitStrandedPod(Turn& turn) {
  // Until its grace period is over, it is waited for as a pod that stops.
  if (turn.status.stranded == 0) return;
  const Pod& stranded = *turn.status.strandedPod;
  turn.waitFor(MoveCondition::podStranded, {.text = fmt::format("{} to be freed from node {}, which is down",
                                                                stranded.key(), stranded.node),
                                            .wayOn = howToEndMachine(stranded.node),
                                            .limit = turn.view.settings.readyTimeout});
}

// A rollback does not wait long for an operator's missing pod: keeping the new machines would not bring it
// back.
bool hasOwnerGivenUp(Turn& turn) {
  const Baseline& baseline = turn.memory.baseline;
  const bool owesPod = !baseline.owner.empty() || turn.memory.replicas;
  return (turn.view.drain.goingBack || !owesPod) && baseline.customOwner && turn.workload.pods.empty() &&
         turn.decision.timers.hasHeld(MoveCondition::replacementMissing, turn.workload.uid,
                                      std::min(ownerPatience, turn.view.settings.readyTimeout));
}

}  // namespace snp
