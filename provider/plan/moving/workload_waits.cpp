// The part of WorkloadMover that says what a workload waits for, and when patience has run out.
#include <algorithm>

#include "model/offers.h"
#include "plan/moving/blockers.h"
#include "plan/moving/workload_mover.h"
#include "plan/overrides.h"

namespace snp {
namespace {

// A blocker that appears mid-run, such as a debugging pod, often goes as quickly.
constexpr Duration blockerPatience = 30s;
constexpr Duration ownerPatience = 30s;
constexpr Duration ownerPollInterval = 5s;
// A kubelet cuts one withdrawal short, and the next has the whole of its period.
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

bool budgetHoldsUnready(const MoverMemory& memory, const Pod& pod) {
  const auto* refusal = lookUp(memory.refusals, pod.uid);
  return refusal != nullptr && refusal->byBudget && !pod.ready && !pod.withdrawn;
}

}  // namespace

void WorkloadMover::waitFor(MoveCondition condition, Wait wait, MoveTimers::Counts counts) {
  addWait(std::move(wait), timers_.heldFor(condition, workload_.uid, counts));
}

void WorkloadMover::waitFor(MoveCondition condition, const Pod& pod, Wait wait, MoveTimers::Counts counts) {
  addWait(std::move(wait), timers_.heldFor(condition, pod.uid, counts));
}

void WorkloadMover::addWait(Wait wait, Duration elapsed) {
  wait.elapsed = elapsed;
  if (wait.limit) timers_.setAlarm(view_.now + std::max<Duration>(*wait.limit - elapsed, 0s));
  auto& waits = decision_.waits;
  if (waits.empty() || waits.back().text != wait.text) waits.push_back(std::move(wait));
}

WorkloadDecision WorkloadMover::judge() && {
  for (const auto& toMove : status_.podsToMove) awaitPodToMove(toMove);
  for (const Pod* pod : status_.stopping)
    waitFor(MoveCondition::podStops, *pod, {fmt::format("{} to stop", pod->key())});
  if (!status_.otherRollout.empty() && !status_.podsToMove.empty()) {
    waitFor(MoveCondition::movedByOtherRollout,
            {fmt::format("another pool's rollout ({}) to move {}", status_.otherRollout, workload_.key())});
  }
  if (const auto& refusal = memory_.replacementRefusal; refusal && !status_.podsToMove.empty()) {
    const ReplacementProblem& problem = refusal->problem;
    waitFor(MoveCondition::replacementRefused,
            {.text = fmt::format("{} to be safe to move: {}", workload_.key(), problem.cause),
             .wayOn = adviceOf(findingOn(workload_, {}, problem.code, problem.cause, problem.wayOn)),
             .limit = problem.mayPass() ? view_.settings.readyTimeout : blockerPatience},
            {problem.mayPass() ? 1 : 0});
  }
  // A write can be slow, so a replacement's time starts only once its old pod is seen detached.
  const bool surging = status_.detached - status_.withdrawnDetached > detaching_ &&
                       !status_.podsToMove.empty() &&
                       (status_.settled <= readyToGoOn() || status_.reachable == 0);
  const bool belowGoal = !status_.podsToMove.empty() && status_.settled < readyToGoOn();
  // Once it has moved, a fresh pod takes the place of no old one, so it need not have settled.
  const int counting = memory_.fewestWantedSinceMoved ? status_.ready : status_.settled;
  if (surging || belowGoal || counting < requiredReady()) awaitReplacement();
  checkForLoop();
  noteDependencies();

  decision_.remaining = static_cast<int>(status_.podsToMove.size() + status_.stopping.size());
  if (!status_.podsToMove.empty()) decision_.nextToLeave = status_.podsToMove.front().pod->key();
  if (!status_.stopping.empty()) decision_.nextToLeave = status_.stopping.front()->key();
  decision_.moving = isMoving();
  if (round_.memory.byPriority.value_or(false)) decision_.priorityWaiting = priorityWaiting();
  std::ranges::move(nodesWithOrdinaryPods(status_), std::back_inserter(decision_.holds));
  decision_.summary = summary();
  decision_.timers = std::move(timers_);
  return std::move(decision_);
}

void WorkloadMover::noteDependencies() {
  Dependencies& dependencies = decision_.dependencies;
  dependencies.nextStep |= acted_ || decision_.failure.has_value();
  for (const auto& [pod, method, detached] : status_.podsToMove) {
    dependencies.storage |= !pod->claims.empty();
    for (const Budget* budget : method.budgets) dependencies.budgets.insert(budget->key());
    if (method.nodeBound && round_.isBusy(pod->node)) dependencies.holds.insert(pod->node);
    dependencies.otherPods |= method.blockerMayPass;
  }
}

void WorkloadMover::awaitPodToMove(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  if (const auto& blocker = toMove.method.blocker) {
    waitFor(MoveCondition::podBlocked, pod,
            {.text = fmt::format("{} to be able to move: {}", blocker->subject, blocker->cause),
             .wayOn = adviceOf(*blocker),
             .limit = toMove.method.blockerMayPass ? std::nullopt : std::optional(blockerPatience)});
  } else if (const auto* refusal = lookUp(round_.memory.refusals, pod.uid)) {
    const bool hopeless = budgetHoldsUnready(round_.memory, pod) && !toMove.method.guarded;
    waitFor(MoveCondition::evictionRefused, pod,
            {.text = fmt::format("the eviction of {} to be allowed ({})", pod.key(), refusal->message),
             .wayOn = hopeless ? "That pod is not Ready: fix it, or set unhealthyPodEvictionPolicy: "
                                 "AlwaysAllow on its budget."
                               : "Find out what its budget or webhook waits for, and let that finish.",
             .limit = hopeless ? std::optional(view_.settings.readyTimeout) : std::nullopt},
            // The budget may open once a peer has moved and is ready, so each of those starts the wait anew.
            {memory_.moves, status_.steady});
  } else if (toMove.method.move == Move::wait && !toMove.detached && !isDue(toMove)) {
    waitFor(
        MoveCondition::podRunsToItsEnd, pod,
        {.text = fmt::format("{} to end", pod.key()),
         .wayOn = "Let it finish, raise rollout.timeout, or set evictAfter for it in rollout.overrides."});
  }
}

void WorkloadMover::awaitReplacement() {
  const bool noneStarts = status_.slowestPod == nullptr || isFailing(*status_.slowestPod);
  if (status_.strandedPod != nullptr && noneStarts) return awaitStrandedPod();
  // The clock starts once there can be a replacement, and anew with each pod that we take out.
  const bool oldPodRemains = !status_.stopping.empty() || status_.withdrawnAttached > 0;
  if (status_.slowestPod == nullptr && oldPodRemains && status_.detached == 0) return;
  // An unready pod that its budget holds is not replaced, and the wait for its eviction names the cure.
  const auto isHeld = [&](const PodToMove& toMove) {
    return budgetHoldsUnready(round_.memory, *toMove.pod) && !toMove.detached;
  };
  if (status_.slowestPod == nullptr && std::ranges::any_of(status_.podsToMove, isHeld)) return;
  // Nor is one that has lapsed, until its turn comes.
  if (status_.slowestPod == nullptr && status_.detached == 0 && lapsedPods() > 0 && !awaitsReplacement())
    return;
  // An ordered StatefulSet starts one pod after the other, and each gets the whole time.
  const bool inTurn = workload_.controller != nullptr && workload_.controller->ordered;
  // So does each pod that another rollout moves.
  const auto leftForOthers = std::ranges::count_if(workload_.pods, [&](const Pod* pod) {
    return !pod->terminating() && view_.otherRollouts.nodes().contains(pod->node);
  });
  const MoveTimers::Counts turn{memory_.moves, inTurn ? status_.attached : 0,
                                static_cast<int>(leftForOthers)};
  // Our cordoned nodes can keep a spread pod Pending, which must not use up its time to start.
  const MoveCondition condition = round_.memory.heldBySpread.contains(workload_.uid)
                                      ? MoveCondition::replacementHeldBySpread
                                      : MoveCondition::replacementAwaited;
  const auto waitForReplacement = [&](Wait wait) { waitFor(condition, std::move(wait), turn); };
  const Duration limit = view_.settings.readyTimeout + status_.settleTime;
  const Pod* slowestPod = status_.slowestPod;
  const bool elsewhere =
      slowestPod != nullptr && !slowestPod->node.empty() && !view_.nodes[slowestPod->node].arrival;
  const std::string problem = slowestPod == nullptr ? creationProblem(view_, workload_) : "";
  // A webhook that does not answer may itself have moved to the new nodes.
  const bool isKeptOut = slowestPod != nullptr
                             ? slowestPod->reason() == "SchedulingGated"
                             : !problem.empty() && problem.find("failed calling") == std::string::npos;
  const bool nodesToBlame =
      !isKeptOut && !memory_.baseline.broken && !memory_.edited && !elsewhere && status_.otherRollout.empty();
  const ErrorKind kind = nodesToBlame ? ErrorKind::unhealthy : ErrorKind::blocked;

  if (slowestPod != nullptr) {
    waitForReplacement({.text = fmt::format("{} {}", slowestPod->key(), status_.slowestPodLacks),
                        .wayOn = leaderLockHint(*slowestPod),
                        .limit = limit,
                        .onExpiry = kind});
  } else if (status_.reachable == 0 && status_.settled > readyToGoOn()) {
    waitForReplacement(
        {.text = fmt::format("a pod of {} on a node that its balancer reaches", workload_.key()),
         .wayOn = "Keep its pods on this pool with a node selector on safenodepool/pool.",
         .limit = limit});
  } else if (memory_.baseline.customOwner) {
    awaitOwner(kind);
  } else {
    waitForReplacement({.text = fmt::format("{} to start a replacement{}", workload_.key(), problem),
                        .limit = limit,
                        .onExpiry = kind});
  }
}

// Such a pod runs and fails only its probe, and its workload never has two ready pods.
std::string WorkloadMover::leaderLockHint(const Pod& replacement) const {
  const bool failsOnlyItsProbe =
      replacement.phase == PodPhase::running && !replacement.ready && !isFailing(replacement) &&
      !view_.history.hasBeenReady(replacement) &&
      (replacement.problem.empty() || replacement.reason() == "ContainersNotReady");
  const bool takesOutsideTraffic = std::ranges::any_of(
      view_.traffic().servicesOf(replacement),
      [](const Service* service) { return service->loadBalancer || !service->nodePorts.empty(); });
  if (status_.detached == 0 || status_.ready > 1 || !failsOnlyItsProbe || takesOutsideTraffic) return {};
  return "If it turns ready only once the old pod has gone, as under a leader lock, give it move: evict and "
         "allowGap in rollout.overrides. It then has no ready pod while it moves.";
}

// Only a person or the cloud can say that a machine is off.
void WorkloadMover::awaitStrandedPod() {
  // Until its grace period is over, it is waited for as a pod that stops.
  if (status_.stranded == 0) return;
  const Pod& stranded = *status_.strandedPod;
  waitFor(
      MoveCondition::podStranded,
      {.text = fmt::format("{} to be freed from node {}, which is down", stranded.key(), stranded.node),
       .wayOn = fmt::format(
           "Remove that machine in the cloud or, once it is sure to be off, run `kubectl delete node {}`.",
           stranded.node),
       .limit = view_.settings.readyTimeout});
}

// Only its /scale subresource tells whether an operator still wants the pod that went.
void WorkloadMover::awaitOwner(ErrorKind onExpiry) {
  if (timers_.hasHeld(MoveCondition::replacementMissing, workload_.uid, ownerPollInterval) && memory_.owner &&
      timers_.hasPassed(memory_.askedAt.value_or(Instant()) + ownerPollInterval)) {
    round_.actions.emplace_back(AskReplicas{workload_.ns, *memory_.owner});
    decision_.dependencies.nextStep = true;
  }
  if (hasOwnerGivenUp()) return;
  waitFor(
      MoveCondition::ownerAwaited,
      {.text = fmt::format("the owner of {} to start a replacement", workload_.key()),
       .wayOn = adviceOf(findingOn(workload_, {}, codes::noController, "", "Check that its operator runs.")),
       .limit = view_.settings.readyTimeout + ownerPollInterval,
       .onExpiry = onExpiry});
}

// On the way back, keeping the new machines would not bring such a pod back.
bool WorkloadMover::hasOwnerGivenUp() const {
  const bool owesPod = !memory_.baseline.owner.empty() || memory_.replicas;
  return (view_.drain.goingBack || !owesPod) && memory_.baseline.customOwner && workload_.pods.empty() &&
         timers_.hasHeld(MoveCondition::replacementMissing, workload_.uid,
                         std::min(ownerPatience, view_.settings.readyTimeout));
}

void WorkloadMover::checkForLoop() {
  for (const auto& toMove : status_.podsToMove) {
    const int* withdrawals = lookUp(memory_.withdrawals, toMove.pod->uid);
    if (withdrawals == nullptr || *withdrawals < mostWithdrawals || toMove.pod->withdrawn) continue;
    decision_.failure = Error{
        ErrorKind::blocked,
        fmt::format("something keeps putting {} back into its Services before its traffic has left. Give its "
                    "containers a preStop sleep, or lower rollout.trafficDelay.",
                    toMove.pod->key())};
  }
  if (!status_.podsToMove.empty() && memory_.moves > 3 * memory_.mostPods + 10) {
    decision_.failure =
        Error{ErrorKind::blocked,
              fmt::format("the replacements of {} keep landing on the nodes that are to go. Remove what ties "
                          "its pods to them, such as a nodeName.",
                          workload_.key())};
  }
}

MovedWorkload WorkloadMover::summary() const {
  // Once it has moved, a scale-up can leave it with fewer than it needs, and nothing is waited for.
  const int owed = std::min(requiredReady(), status_.ready);
  const bool excused =
      status_.ignoreHealth || memory_.baseline.wasCrashing() || memory_.edited || memory_.givenUp;
  return {workload_.uid,
          workload_.key(),
          memory_.baseline,
          workload_.pods,
          owed,
          status_.keepsCount && !excused,
          status_.podsThatStay};
}

}  // namespace snp
