#include "plan/moving/workload_mover.h"

#include <algorithm>

#include "model/detachment.h"
#include "model/offers.h"
#include "plan/moving/detaching.h"
#include "plan/moving/fences.h"
#include "plan/moving/groups.h"
#include "plan/moving/spread.h"

namespace snp {
namespace {

constexpr Duration evictionRetry = 5s;
constexpr Duration guardPollInterval = 1min;
// A budget's status follows its pods within this time, and so does a quota's.
constexpr Duration statusLag = 3s;
constexpr Duration updateStuckAfter = 30s;

// Our watches of pods and of their controllers run apart, so a new pod can be seen before its owner.
bool ownerNotSeenYet(const Workload& workload) {
  if (const Controller* controller = workload.controller) {
    const auto& owner = controller->owner;
    return controller->traits.adoptsPods && owner && owner->traits.builtIn &&
           !owner->traits.hashLabel.empty();
  }
  return workload.traits.builtIn;
}

bool hasSeenLastEdit(const Controller& controller) {
  return controller.observedGeneration >= controller.generation;
}

// Its controller has acted on the last edit, and replaces no pod.
bool isAtRest(const Workload& workload) {
  const Controller* controller = workload.controller;
  return controller != nullptr && hasSeenLastEdit(*controller) && !controller->updating;
}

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

}  // namespace

std::vector<std::string> nodesWithOrdinaryPods(const WorkloadStatus& status) {
  std::vector<std::string> nodes;
  for (const auto& toMove : status.podsToMove) {
    if (!toMove.method.nodeBound) nodes.push_back(toMove.pod->node);
  }
  for (const Pod* pod : status.stopping) nodes.push_back(pod->node);
  return nodes;
}

bool Round::isBusy(const std::string& node) {
  if (!busyNodes) {
    busyNodes.emplace();
    for (const auto& status : observed) {
      for (auto& name : nodesWithOrdinaryPods(status)) busyNodes->insert(std::move(name));
    }
  }
  return busyNodes->contains(node) || others.has(node);
}

WorkloadMover::WorkloadMover(Round& round, WorkloadStatus& status)
    : round_(round),
      view_(round.view),
      status_(status),
      workload_(*status.workload),
      memory_(round.memory.workloads.at(workload_.uid)),
      timers_(memory_.timers),
      readyBeforeMove_(memory_.readyBeforeMove),
      lastMoveAt_(memory_.lastMoveAt) {
  // A guarded pod may be a primary, whose operator lets it go only after the others.
  const auto turn = [&](const PodToMove& toMove) {
    const auto& budgets = toMove.method.budgets;
    const bool held = toMove.method.guarded && budgets.front()->disruptionsAllowed == 0;
    return std::tuple(held, round.memory.refusals.contains(toMove.pod->uid), -toMove.pod->ordinal());
  };
  std::ranges::stable_sort(status_.podsToMove, {}, turn);
}

int WorkloadMover::readyToGoOn() const {
  const bool movedRecently = status_.keepsCount && !memory_.givenUp && readyBeforeMove_ > 0 &&
                             !timers_.hasPassed(lastMoveAt_ + view_.settings.readyTimeout);
  // A canary's pods can come on top of the replicas.
  const bool inCanary = workload_.controller != nullptr && workload_.controller->inCanary;
  const int asBefore = inCanary ? readyBeforeMove_ : std::min(desired() - status_.stranded, readyBeforeMove_);
  return std::max(requiredReady(), movedRecently ? asBefore : 0);
}

bool WorkloadMover::isMoving() const {
  const bool podsAreOut = status_.detached > 0 || status_.withdrawnAttached > 0 || !status_.stopping.empty();
  return status_.keepsCount && (acted_ || podsAreOut || status_.settled < requiredReady());
}

std::optional<int> WorkloadMover::priorityWaiting() const {
  const bool waits = std::ranges::any_of(status_.podsToMove, [&](const PodToMove& toMove) {
    const auto& budgets = toMove.method.budgets;
    const bool heldByOperator = toMove.method.guarded && budgets.front()->disruptionsAllowed == 0;
    const bool isHeld = heldByOperator || toMove.method.awaitsCanary || memory_.replacementRefusal ||
                        round_.memory.refusals.contains(toMove.pod->uid);
    return !isHeld && isDue(toMove);
  });
  return waits ? std::optional(status_.priority()) : std::nullopt;
}

void WorkloadMover::yieldToHigherPriority() {
  decision_.dependencies.otherPods |= !status_.podsToMove.empty();
}

bool WorkloadMover::isDue(const PodToMove& toMove) const {
  const Method& method = toMove.method;
  if (toMove.detached || method.blocker || ownerNotSeenYet(workload_)) return false;
  // Until it is adopted again, a reattached pod does not name the ReplicaSet to give it back to.
  if (workload_.canSurge() && !toMove.pod->controller) return false;
  if (method.nodeBound && round_.isBusy(toMove.pod->node)) return false;
  return method.move != Move::wait ||
         (method.evictAfter &&
          timers_.hasPassed(round_.memory.startedAt.value_or(view_.now) + *method.evictAfter));
}

bool WorkloadMover::surges(const PodToMove& toMove) const {
  return workload_.canSurge() && toMove.method.whyNoSurge.empty() && !memory_.surgeRefused &&
         !memory_.detachRefused;
}

void WorkloadMover::finishMoves() {
  for (const auto& toMove : status_.podsToMove) {
    if (toMove.pod->withdrawn) {
      finishWithdrawal(toMove);
      continue;
    }
    if (toMove.detached) {
      finishDetached(toMove);
      continue;
    }
    if (round_.onHold) continue;
    if (!isDue(toMove)) {
      if (toMove.method.asksGuard) askGuard(toMove);
    } else if (!toMove.pod->ready) {
      evictUnready(toMove);
    }
  }
}

void WorkloadMover::askGuard(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const Instant* unguardedAt = lookUp(round_.memory.foundUnguardedAt, pod.uid);
  const auto* refusal = lookUp(round_.memory.refusals, pod.uid);
  const bool isTooSoon = refusal != nullptr
                             ? !timers_.hasPassed(refusal->at + evictionRetry)
                             : unguardedAt != nullptr && !timers_.hasPassed(*unguardedAt + guardPollInterval);
  if (isTooSoon || toMove.method.blocker || !hasFreeWrite()) return;
  // A webhook that has refused it knows this pod, so its consent counts.
  const bool webhookDecides = refusal != nullptr && !refusal->byBudget;
  round_.actions.emplace_back(
      Evict{.pod = PodName::of(pod), .workload = workload_.uid, .onlyIfRefused = !webhookDecides});
  --round_.podWritesLeft;
  acted_ = true;
}

void WorkloadMover::finishDetached(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool hasToGo = view_.nodes[pod.node].leaving || memory_.rebalanced.contains(pod.uid);
  const Surplus surplus = hasToGo ? Surplus::harmless : makeRoomFor(toMove);
  if (surplus == Surplus::beingMoved) return;
  const bool wanted = hasToGo || surplus == Surplus::staying;
  const int podsToKeep = readyToGoOn() + surplusPods(status_);
  const bool replaced = status_.settled > podsToKeep && status_.reachable.value_or(1) > 0;
  // Starting over after a scaling that left the surge whole would never end beside a busy autoscaler.
  const bool changed = changedSinceDetached(workload_, pod);
  const bool surgeIsWhole = status_.ready > podsToKeep;
  const bool mayBeOnlyScaled = changed && !hasSeenLastEdit(*workload_.controller);
  if (wanted && surgeIsWhole && mayBeOnlyScaled) return;
  const bool survivedChange = surgeIsWhole && isAtRest(workload_);
  if (!wanted || memory_.surgeRefused || (changed && !survivedChange)) {
    if (auto patch = reattachPatch(view_.snapshot, pod)) {
      round_.actions.emplace_back(Reattach{std::move(*patch)});
      ++reattaching_;
      acted_ = true;
      return;
    }
  }
  const bool mayGo =
      desired() == 0 || (pod.ready ? replaced : status_.settled >= podsToKeep || hasHadTimeToRecover(toMove));
  if (!mayGo || toMove.method.blocker || !evict(toMove, evictionOf(toMove))) return;
  --status_.detached;
  ++releasing_;
  if (pod.ready) --status_.settled;
}

bool WorkloadMover::mayStart(const PodToMove& toMove) {
  if (surplusPods(status_) > 0 || (acted_ && status_.attached > desired())) return false;
  if (round_.onHold || !status_.otherRollout.empty() || waitsForUpdate(toMove) || !mayCreateReplacement() ||
      !hasFreeWrite())
    return false;
  // It must not follow a pod whose move may yet be refused.
  if (!toMove.pod->spec->affinity.empty() && round_.room.hasReservations()) {
    decision_.dependencies.freeWrite = true;
    return false;
  }
  decision_.dependencies.congestedNode = round_.room.congestedNodeFor(view_, *toMove.pod);
  return decision_.dependencies.congestedNode.empty();
}

bool WorkloadMover::mayCreateReplacement() {
  const auto& refusal = memory_.replacementRefusal;
  return !refusal || timers_.hasPassed(refusal->at + evictionRetry);
}

// A Secret can go at any time, so each pod that stops first has its own dry run.
std::optional<Replacement> WorkloadMover::replacementToRehearse(const PodToMove& toMove,
                                                                bool stopsFirst) const {
  const Pod& pod = *toMove.pod;
  const bool isSettled = stopsFirst ? allows(toMove.method.consent, codes::replacementRefused)
                                    : memory_.rehearsed || toMove.method.isForcedSurge();
  if (isSettled || !pod.controller) return std::nullopt;
  return Replacement{PodName::of(pod), *pod.controller, stopsFirst};
}

bool WorkloadMover::hasFreeWrite() {
  decision_.dependencies.freeWrite |= round_.podWritesLeft == 0;
  return round_.podWritesLeft > 0;
}

bool WorkloadMover::waitsForUpdate(const PodToMove& toMove) {
  const Controller* controller = workload_.controller;
  if (controller == nullptr || isAtRest(workload_)) return false;
  if (toMove.method.awaitsCanary) {
    waitFor(MoveCondition::canaryRuns,
            {fmt::format("the canary of {} {} to end", workload_.kind, workload_.key()),
             adviceOf(canaryFinding(workload_, codes::canaryRunning, ""))});
    return true;
  }
  if (hasSeenLastEdit(*controller) && (controller->inCanary || isUpdateStuck())) return false;
  waitFor(MoveCondition::updateRuns,
          {fmt::format("the update of {} {} to finish", workload_.kind, workload_.key())});
  return true;
}

bool WorkloadMover::isUpdateStuck() {
  // Between two looks an update can replace a pod and leave every count as it was.
  const auto newest = std::ranges::max_element(workload_.pods, {}, &Pod::createdAt);
  const std::string& subject = newest != workload_.pods.end() ? (*newest)->uid : workload_.uid;
  const MoveTimers::Counts counts{status_.attached, status_.ready,
                                  static_cast<int>(status_.podsToMove.size())};
  const auto unchangedFor = [&](Duration length) {
    return timers_.hasHeld(MoveCondition::updateUnchanged, subject, length, counts);
  };
  const bool failing = status_.slowestPod != nullptr && isFailing(*status_.slowestPod);
  // Once it has been found stuck, our own moves must not make it look alive again.
  return unchangedFor(view_.settings.readyTimeout) || workload_.controller->stalled ||
         (failing && (unchangedFor(updateStuckAfter) || memory_.baseline.broken));
}

bool WorkloadMover::fenceIsInPlace(const Pod& pod) {
  if (!status_.keepsCount || !toleratesCordon(pod)) return true;
  auto fence = missingFence(view_.snapshot, view_.drain, workload_);
  if (!fence) return true;
  if (!acted_) round_.actions.emplace_back(std::move(*fence));
  acted_ = true;
  return false;
}

bool WorkloadMover::startSurges() {
  bool started = false;
  for (const auto& toMove : status_.podsToMove) {
    const Pod& pod = *toMove.pod;
    if (reattaching_ > 0 || status_.withdrawnAttached > 0 || !pod.ready || !isDue(toMove) || !surges(toMove))
      continue;
    Fit fit;
    if (!mayStart(toMove) || !fenceIsInPlace(pod)) break;
    const Verdict verdict = judgeSurge(toMove, fit);
    evictsInstead_ = verdict == Verdict::never;
    if (verdict != Verdict::now) break;
    round_.room.reserve(pod, fit);
    detach(toMove, false);
    ++status_.detached;
    ++detaching_;
    started = true;
    // The others follow once the server has allowed this one.
    if (!memory_.rehearsed) break;
  }
  return started;
}

WorkloadMover::Verdict WorkloadMover::judgeSurge(const PodToMove& toMove, Fit& fit) {
  const Pod& pod = *toMove.pod;
  const Controller& deployment = *workload_.controller;
  const int maxSurge = std::max(1, deployment.maxSurge.roundedUp(deployment.replicas));
  const int extra = std::max(0, status_.attached - deployment.replicas) + status_.detached + releasing_;
  const bool forced = toMove.method.isForcedSurge();
  if (extra >= maxSurge && (!forced || status_.detached + releasing_ > 0)) {
    return deployment.updating ? fallBack("its stuck update has used up its maxSurge", false)
                               : Verdict::later;
  }
  if (const Quota* quota = round_.room.quotaAgainst(view_, pod)) {
    decision_.dependencies.otherPods = true;
    return fallBack(fmt::format("quota {} is used up", quota->name), quotaWillBeFreed(round_, pod.ns));
  }
  fit = round_.room.beside(view_, pod);
  if (fit.fits()) return Verdict::now;
  decision_.dependencies.otherPods = true;
  if (round_.room.instead(view_, pod).fits()) return fallBack(fit.reason, false);
  // One extra pod that stays Pending does no harm, and is what makes an autoscaler add a node.
  // But one that waits for the pod which it follows would keep that pod from being the first to be evicted.
  const bool harmless = fit.obstacle != Fit::Obstacle::affinity;
  return status_.detached == 0 && hasRoom(pod, fit, harmless) ? Verdict::now : Verdict::later;
}

// Giving up on a surge costs capacity, so the obstacle must outlast all that could clear it.
WorkloadMover::Verdict WorkloadMover::fallBack(const std::string& obstacle, bool mayPass) {
  if (acted_ || status_.inFlight()) return Verdict::later;
  if (!mayPass && timers_.hasHeld(MoveCondition::surgeImpossible, workload_.uid, statusLag))
    return Verdict::never;
  waitFor(MoveCondition::surgeAwaitsRoom,
          {fmt::format("room for an extra pod of {} ({})", workload_.key(), obstacle)});
  return Verdict::later;
}

bool WorkloadMover::hasRoom(const Pod& pod, const Fit& fit, bool harmless) {
  if (!fit.rulesOut(*pod.spec)) return true;
  decision_.dependencies.otherPods = true;
  const bool crowded = fit.obstacle == Fit::Obstacle::resources || fit.obstacle == Fit::Obstacle::hostPort;
  const bool tryAnyway = harmless || (view_.drain.mayGrow && crowded && status_.ready > 1);
  if (tryAnyway && !(crowded && round_.room.wouldPreempt(pod))) return true;
  waitFor(MoveCondition::noNodeHasRoom,
          {.text = fmt::format("a node with room for {} ({})", pod.key(), fit.reason),
           .wayOn = "Add nodes, or choose a larger instance type.",
           .limit = view_.settings.readyTimeout});
  return false;
}

bool WorkloadMover::startEviction() {
  bool started = false;
  for (const auto& toMove : status_.podsToMove) {
    const Pod& pod = *toMove.pod;
    if (!pod.ready || !isDue(toMove) || (surges(toMove) && !evictsInstead_)) continue;
    if (!status_.keepsCount) {
      started |= !round_.onHold && evict(toMove, evictionOf(toMove));
      continue;
    }
    if (acted_ || !mayStart(toMove) || status_.inFlight() || status_.settled < readyToGoOn() ||
        !fenceIsInPlace(pod))
      break;
    if (!groupsAllow(pod, shortHold) || !mayEvictReady(toMove)) continue;
    const Fit fit = round_.room.instead(view_, pod);
    const bool fitsNowhere = !fit.fits() && fit.isMismatch() && allows(toMove.method.consent, codes::noFit);
    auto eviction = fitsNowhere || hasRoom(pod, fit, false) ? evictionOf(toMove) : std::nullopt;
    if (!eviction || !mayTakeTrafficFrom(toMove, withdrawalOf(toMove))) continue;
    eviction->fitsNowhere = fitsNowhere;
    round_.room.reserve(pod, fit);
    beginMove();
    eviction->readyBeforeMove = readyBeforeMove_;
    eviction->replacement = replacementToRehearse(toMove, true);
    evict(toMove, std::move(eviction));
    takePodOut();
    return true;
  }
  return started;
}

bool WorkloadMover::mayEvictReady(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool mayNotReturn = allows(toMove.method.consent, codes::orderedUnready);
  if (!mayNotReturn && status_.stranded > 0 && status_.ready < std::min(desired(), memory_.baseline.ready)) {
    // A second member down could cost a quorum.
    awaitStrandedPod();
    return false;
  }
  const Controller* controller = workload_.controller;
  if (status_.ready <= 1) {
    const auto gap = gapFinding(view_.snapshot, view_.chooser.namespaces(), workload_, pod, toMove.method);
    if (gap && !isAccepted(*gap)) return false;
  }
  if (mayNotReturn || controller == nullptr || !controller->ordered) return true;
  const auto unready = std::ranges::find_if(
      workload_.pods, [&](const Pod* other) { return !other->ready && other->ordinal() < pod.ordinal(); });
  if (unready == workload_.pods.end()) return true;
  waitFor(MoveCondition::earlierOrdinalUnready,
          {.text = fmt::format("{} to be Ready, since its StatefulSet would not start {} again before that",
                               (*unready)->key(), pod.name),
           .wayOn = "Fix that pod.",
           .limit = view_.settings.readyTimeout});
  return false;
}

// Such a harm often passes, as when a peer restarts, so the run waits before it stops.
bool WorkloadMover::isAccepted(const Finding& harm) {
  if (!harm.blocks()) return true;
  decision_.dependencies.otherPods = true;
  waitFor(MoveCondition::harmNotAccepted,
          {.text = fmt::format("{} to be safe to move: {}", harm.subject, harm.cause),
           .wayOn = adviceOf(harm),
           .limit = view_.settings.readyTimeout});
  return false;
}

std::optional<Evict> WorkloadMover::evictionOf(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const bool pastBudget = toMove.method.move == Move::forceDelete;
  // A withdrawn pod has been taken from its budget already.
  const bool spendsBudget = !pastBudget && !pod.withdrawn && !toMove.method.budgets.empty();
  const Budget* budget = spendsBudget ? toMove.method.budgets.front() : nullptr;
  if (budget != nullptr && budgetAwaitsWithdrawal(*budget)) return std::nullopt;
  const bool budgetAllows = budget != nullptr && budget->statusCurrent && budget->disruptionsAllowed > 0 &&
                            valueOf(round_.memory.budgetsAsked, budget->key()) != budget->resourceVersion;
  if (budget != nullptr && round_.budgetsUsed.contains(budget->key())) {
    decision_.dependencies.freeWrite = true;
    return std::nullopt;
  }
  if (const auto* refusal = lookUp(round_.memory.refusals, pod.uid)) {
    if (!timers_.hasPassed(refusal->at + evictionRetry) && !(refusal->byBudget && budgetAllows))
      return std::nullopt;
  } else if (budget != nullptr && pod.ready && !budgetAllows &&
             !timers_.hasHeld(MoveCondition::budgetAllowsNone, pod.uid, statusLag)) {
    return std::nullopt;
  }
  if (!hasFreeWrite()) return std::nullopt;
  return Evict{.pod = PodName::of(pod),
               .pastBudget = pastBudget,
               .atVersion = !pod.ready ? pod.resourceVersion : "",
               .workload = workload_.uid,
               .budget = budget != nullptr ? budget->key() : "",
               .budgetVersion = budget != nullptr ? budget->resourceVersion : "",
               .boundNode = toMove.method.nodeBound ? pod.node : ""};
}

bool WorkloadMover::evict(const PodToMove& toMove, std::optional<Evict> eviction) {
  if (!eviction) return false;
  const Pod& pod = *toMove.pod;
  const Withdrawal withdrawal = withdrawalOf(toMove);
  if (!mayTakeTrafficFrom(toMove, withdrawal)) return false;
  if (!eviction->budget.empty()) round_.budgetsUsed.insert(eviction->budget);
  if (withdrawal.way == Withdrawal::Way::none) {
    round_.actions.emplace_back(std::move(*eviction));
  } else {
    ServicePatch patch = ReadinessPatch{PodName::of(pod), pod.resourceVersion};
    if (withdrawal.way == Withdrawal::Way::labels) patch = withdrawLabelsPatch(pod, withdrawal.labels);
    round_.actions.emplace_back(Withdraw{std::move(*eviction), std::move(patch), toMove.method.guarded});
  }
  round_.podsGoing.insert(pod.uid);
  --round_.podWritesLeft;
  acted_ = true;
  return true;
}

void WorkloadMover::detach(const PodToMove& toMove, bool rebalances) {
  beginMove();
  round_.actions.emplace_back(Detach{detachPatch(workload_, *toMove.pod, view_.drain.lineage), workload_.uid,
                                     readyBeforeMove_, rebalances, !memory_.rehearsed,
                                     replacementToRehearse(toMove, false)});
  --round_.podWritesLeft;
}

void WorkloadMover::beginMove() {
  if (status_.detached == 0) readyBeforeMove_ = status_.ready;
  lastMoveAt_ = view_.now;
  acted_ = true;
}

bool WorkloadMover::rebalance() {
  if (!workload_.canSurge() || !status_.podsToMove.empty() || isMoving() || status_.slowestPod != nullptr ||
      workload_.controller->updating) {
    return false;
  }
  const Pod* pod = podToRebalance(view_, workload_);
  if (pod == nullptr) return false;
  const bool spent = std::ssize(memory_.rebalanced) >= desired() && !memory_.rebalanced.contains(pod->uid);
  const PodToMove toMove{pod, view_.chooser.choose(workload_, *pod)};
  if (spent || !mayStart(toMove) || !isDue(toMove) || !surges(toMove) || status_.attached > desired())
    return false;
  if (round_.room.quotaAgainst(view_, *pod) != nullptr || !round_.room.beside(view_, *pod).fits()) {
    decision_.dependencies.otherPods = true;
    return false;
  }
  detach(toMove, true);
  return true;
}

}  // namespace snp
