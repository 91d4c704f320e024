#include <algorithm>

#include "plan/moving/groups.h"
#include "plan/moving/moves/moves.h"

namespace snp {
namespace {

constexpr Duration guardPollInterval = 1min;
constexpr Duration budgetPollInterval = 500ms;

// A withdrawal spends nothing of a budget, and the budget's status can lag. So no other pod under the budget
// is taken out until the withdrawn one has been evicted.
bool budgetAwaitsWithdrawal(Turn& turn, const Budget& budget) {
  const Pod* last = lookUp(turn.view.snapshot.pods, valueOf(turn.round.memory.withdrawnUnder, budget.key()));
  if (last == nullptr || !last->withdrawn || last->terminating()) return false;
  turn.decision.timers.setAlarm(turn.view.now + budgetPollInterval);
  return true;
}

bool mayStopFirst(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  const WorkloadStatus& status = turn.status;
  const bool mayNotReturn = allows(toMove.method.consent, codes::orderedUnready);
  const bool lacksStrandedPod =
      status.stranded > 0 && status.ready < std::min(desiredPods(turn), turn.memory.baseline.ready);
  if (!mayNotReturn && lacksStrandedPod) {
    // A second member down could cost a quorum.
    awaitStrandedPod(turn);
    return false;
  }
  const auto gap = gapFinding(turn.view.snapshot, turn.view.chooser.namespaces(), turn.workload, status.ready,
                              pod, toMove.method);
  if (gap && !isAccepted(turn, *gap)) return false;
  const auto unready = unreadyPodsBefore(turn.workload, pod.ordinal());
  if (mayNotReturn || unready.empty()) return true;
  if (unready.front() == status.strandedPod) {
    awaitStrandedPod(turn);
    return false;
  }
  turn.waitFor(
      MoveCondition::earlierOrdinalUnready,
      {.text = fmt::format("{} to be Ready, since its StatefulSet would not start {} again before that",
                           unready.front()->key(), pod.name),
       .wayOn = "Fix that pod.",
       .limit = turn.view.settings.readyTimeout});
  return false;
}

}  // namespace

std::optional<Evict> evictionOf(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  MoveTimers& timers = turn.decision.timers;
  const bool pastBudget = toMove.method.move == Move::forceDelete;
  // A withdrawn pod has been taken from its budget already.
  const bool spendsBudget = !pastBudget && !pod.withdrawn && !toMove.method.budgets.empty();
  const Budget* budget = spendsBudget ? toMove.method.budgets.front() : nullptr;
  if (budget != nullptr && budgetAwaitsWithdrawal(turn, *budget)) return std::nullopt;
  if (budget != nullptr && turn.round.budgetsUsed.contains(budget->key())) {
    turn.decision.dependencies.freeWrite = true;
    return std::nullopt;
  }
  const bool budgetAllows = budget != nullptr && budget->statusCurrent && budget->disruptionsAllowed > 0 &&
                            valueOf(turn.round.memory.budgetsAsked, budget->key()) != budget->resourceVersion;
  if (const auto* refusal = turn.refusalOf(pod)) {
    if (!timers.hasPassed(refusal->at + retryAfterRefusal) && !(refusal->byBudget && budgetAllows))
      return std::nullopt;
  } else if (budget != nullptr && pod.ready && !budgetAllows &&
             !timers.hasHeld(MoveCondition::budgetAllowsNone, pod.uid, statusLag)) {
    return std::nullopt;
  }
  if (!turn.hasFreeWrite()) return std::nullopt;
  return Evict{.pod = PodName::of(pod),
               .pastBudget = pastBudget,
               .atVersion = !pod.ready ? pod.resourceVersion : "",
               .workload = turn.workload.uid,
               .budget = budget != nullptr ? budget->key() : "",
               .budgetVersion = budget != nullptr ? budget->resourceVersion : "",
               .boundNode = toMove.method.nodeBound ? pod.node : ""};
}

bool withdrawOrEvict(Turn& turn, const PodToMove& toMove, std::optional<Evict> eviction) {
  if (!eviction) return false;
  const Withdrawal withdrawal = withdrawalOf(turn, toMove);
  if (!mayTakeTrafficFrom(turn, toMove, withdrawal)) return false;
  if (!eviction->budget.empty()) turn.round.budgetsUsed.insert(eviction->budget);
  turn.round.podsGoing.insert(toMove.pod->uid);
  if (withdrawal.way == Withdrawal::Way::none) {
    turn.write(std::move(*eviction));
  } else {
    withdraw(turn, toMove, withdrawal, std::move(*eviction), false);
  }
  return true;
}

bool startEviction(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  bool started = false;
  for (const auto& toMove : status.podsToMove) {
    const Pod& pod = *toMove.pod;
    if (!pod.ready || !isDue(turn, toMove) || (surges(turn, toMove) && !turn.cannotSurge)) continue;
    if (!status.keepsCount) {
      started |= !turn.round.paused && withdrawOrEvict(turn, toMove, evictionOf(turn, toMove));
      continue;
    }
    if (turn.acted || !mayStart(turn, toMove) || status.inFlight() || isShort(turn) ||
        !placeholderStands(turn, toMove))
      break;
    if (!groupsAllow(turn, pod, shortLock) || !mayStopFirst(turn, toMove)) continue;
    const Fit fit = turn.round.room.instead(turn.view, pod);
    const bool fitsNowhere = !fit.fits() && fit.isMismatch() && allows(toMove.method.consent, codes::noFit);
    auto eviction = fitsNowhere || hasRoom(turn, pod, fit, false) ? evictionOf(turn, toMove) : std::nullopt;
    if (!eviction) continue;
    eviction->fitsNowhere = fitsNowhere;
    eviction->readyBeforeMove = status.ready;
    eviction->replacement = replacementToRehearse(turn, toMove, true);
    if (!withdrawOrEvict(turn, toMove, std::move(eviction))) {
      if (turn.awaitsBalancers) break;
      continue;
    }
    turn.round.room.reserve(pod, fit);
    turn.beginMove();
    notePodTakenOut(turn);
    return true;
  }
  return started;
}

void askGuard(Turn& turn, const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  MoveTimers& timers = turn.decision.timers;
  const Instant* unguardedAt = lookUp(turn.round.memory.foundUnguardedAt, pod.uid);
  const auto* refusal = turn.refusalOf(pod);
  const bool isTooSoon = refusal != nullptr
                             ? !timers.hasPassed(refusal->at + retryAfterRefusal)
                             : unguardedAt != nullptr && !timers.hasPassed(*unguardedAt + guardPollInterval);
  if (isTooSoon || toMove.method.blocker || !turn.hasFreeWrite()) return;
  // A webhook that has refused the pod before knows it. If it allows the eviction now, the pod may go.
  const bool webhookDecides = refusal != nullptr && !refusal->byBudget;
  turn.write(Evict{.pod = PodName::of(pod), .workload = turn.workload.uid, .onlyIfRefused = !webhookDecides});
}

}  // namespace snp
