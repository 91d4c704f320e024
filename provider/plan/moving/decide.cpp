#include "plan/moving/decide.h"

#include <algorithm>

#include "plan/moving/mark_nodes.h"
#include "plan/moving/moves/moves.h"
#include "plan/moving/placeholders.h"

namespace snp {
namespace {

PodState stateOf(Turn& turn, const PodToMove& toMove) {
  if (toMove.pod->withdrawn) return staysWithdrawn(turn, toMove) ? PodState::withdrawn : PodState::returning;
  if (!toMove.detached) return PodState::waiting;
  if (isOutOfTime(turn) || goesBack(turn, toMove)) return PodState::returning;
  return isReplaced(turn, toMove) ? PodState::replaced : PodState::surging;
}

void advance(Turn& turn, PodToMove& toMove) {
  if (turn.round.podsGoing.contains(toMove.pod->uid)) return;
  toMove.state = stateOf(turn, toMove);
  switch (toMove.state) {
    case PodState::waiting:
      // A ready pod starts in startMoves(), which weighs all workloads together.
      if (turn.round.paused) return;
      if (isDue(turn, toMove) && !toMove.pod->ready) return evictUnready(turn, toMove);
      if (!isDue(turn, toMove) && toMove.method.asksGuard) askGuard(turn, toMove);
      return;
    case PodState::replaced:
      return finishSurge(turn, toMove);
    case PodState::withdrawn:
      return evictOnceTrafficHasLeft(turn, toMove);
    case PodState::returning:
      return giveBack(turn, toMove);
    case PodState::surging:
    case PodState::stopping:
    case PodState::gone:
      return;  // it is the cluster's turn
  }
}

// Such a pod may be a primary, whose operator lets it go only after the others.
bool isHeldByOperator(const PodToMove& toMove) {
  return toMove.method.guarded && toMove.method.budgets.front()->disruptionsAllowed == 0;
}

void sortPods(Turn& turn) {
  std::ranges::stable_sort(turn.status.podsToMove, {}, [&](const PodToMove& toMove) {
    return std::tuple(isHeldByOperator(toMove), turn.refusalOf(*toMove.pod) != nullptr,
                      -toMove.pod->ordinal());
  });
}

// Whether it keeps a count, and has started a move whose end has not been seen yet.
bool isMoving(const Turn& turn) {
  const WorkloadStatus& status = turn.status;
  const bool podsAreOut = status.detached > 0 || status.withdrawnAttached > 0 || !status.stopping.empty();
  return status.keepsCount && (turn.acted || podsAreOut || status.settled < owedPods(status, turn.memory));
}

// The priority of its pods that only wait for their turn, if it has any and priorities matter.
std::optional<int> priorityWaiting(Turn& turn) {
  if (!turn.round.memory.byPriority.value_or(false) || turn.memory.replacementRefusal) return std::nullopt;
  const bool waits = std::ranges::any_of(turn.status.podsToMove, [&](const PodToMove& toMove) {
    const bool isHeld =
        isHeldByOperator(toMove) || toMove.method.awaitsCanary || turn.refusalOf(*toMove.pod) != nullptr;
    return !isHeld && isDue(turn, toMove);
  });
  return waits ? std::optional(turn.status.priority()) : std::nullopt;
}

bool kubeletUndidWithdrawal(const Turn& turn) {
  return std::ranges::any_of(turn.status.podsToMove, [&](const PodToMove& toMove) {
    return toMove.pod->ready && !toMove.detached && turn.memory.withdrawals.contains(toMove.pod->uid);
  });
}

void startMoves(Round& round, std::vector<Turn>& turns) {
  std::optional<int> highestPriority = round.others.highestPriorityWaiting();
  for (Turn& turn : turns) highestPriority = std::max(highestPriority, priorityWaiting(turn));
  std::vector<Turn*> next;
  for (Turn& turn : turns) {
    if (turn.status.priority() < highestPriority) {
      turn.decision.dependencies.otherPods |= !turn.status.podsToMove.empty();
      continue;
    }
    startSurges(turn);
    next.push_back(&turn);
  }
  // Until one pod has come up on the new nodes, an eviction could cost a pod that cannot be replaced. So only
  // one starts, in the largest workload. It keeps its turn if the kubelet undoes its withdrawal.
  for (Turn* turn : next) {
    if (round.memory.newNodesProven || kubeletUndidWithdrawal(*turn)) startEviction(*turn);
  }
  if (round.memory.newNodesProven || round.others.anyMoving() || std::ranges::any_of(turns, isMoving)) return;
  std::ranges::stable_sort(next, std::greater<>(), [](const Turn* turn) { return turn->status.ready; });
  for (Turn* turn : next) {
    if (startEviction(*turn)) return;
  }
}

void noteDependencies(Turn& turn) {
  Dependencies& dependencies = turn.decision.dependencies;
  dependencies.nextStep |= turn.acted || turn.decision.failure.has_value();
  dependencies.services = std::move(turn.status.servicesAwaited);
  for (const auto& [pod, method, detached, state] : turn.status.podsToMove) {
    dependencies.storage |= !pod->claims.empty();
    for (const Budget* budget : method.budgets) dependencies.budgets.insert(budget->key());
    if (method.nodeBound && turn.round.isBusy(pod->node)) dependencies.locks.insert(pod->node);
    dependencies.otherPods |= method.blockerMayPass;
  }
}

MovedWorkload summaryOf(const Turn& turn) {
  const WorkloadStatus& status = turn.status;
  const auto& memory = turn.memory;
  const bool excused =
      status.ignoreHealth || memory.baseline.wasCrashing() || memory.edited || memory.givenUp;
  return {.uid = turn.workload.uid,
          .key = turn.workload.key(),
          .baseline = memory.baseline,
          .pods = turn.workload.pods,
          // Once it has moved, a scale-up can leave it with fewer than it needs, and nothing is waited for.
          .readyPodsOwed = std::min(owedPods(status, memory), status.ready),
          .healthCounts = status.keepsCount && !excused,
          .podsThatStay = status.podsThatStay,
          .podsWanted = memory.givenUp ? 0 : desiredPods(status, memory)};
}

WorkloadDecision conclude(Turn& turn) {
  // A run that is ending waits only for its pods to be back, and for those only so long.
  if (isOutOfTime(turn)) turn.status.podsToMove.clear();
  if (!turn.view.drain.givingBack) addWaits(turn);
  if (turn.view.drain.givingBack && turn.status.podsToMove.empty()) turn.decision.waits.clear();
  noteDependencies(turn);
  const WorkloadStatus& status = turn.status;
  WorkloadDecision& decision = turn.decision;
  for (const auto& toMove : status.podsToMove) ++decision.pods[toMove.state];
  decision.pods[PodState::stopping] = static_cast<int>(status.stopping.size());
  if (!status.podsToMove.empty()) decision.nextToLeave = status.podsToMove.front().pod->key();
  if (!status.stopping.empty()) decision.nextToLeave = status.stopping.front()->key();
  decision.moving = isMoving(turn);
  decision.priorityWaiting = priorityWaiting(turn);
  std::ranges::move(nodesWithOrdinaryPods(status), std::back_inserter(decision.locks));
  decision.summary = summaryOf(turn);
  return std::move(decision);
}

}  // namespace

Decision decide(const DrainView& view, Observation seen, const MoverMemory& memory, const DrainTotals& others,
                Room& room) {
  const Drain& drain = view.drain;
  Decision decision{.timers = memory.timers};
  if (!drain.givingBack) decision.actions = markNodes(view, seen, memory, decision.timers);
  const bool nodesAreMarked = decision.actions.empty();
  for (auto& placeholder : stalePlaceholders(view.snapshot, drain.lineage, drain.leaving))
    decision.actions.emplace_back(std::move(placeholder));

  Round round{view, memory, others, seen.statuses, room, decision.actions, seen.paused};
  std::vector<Turn> turns;
  turns.reserve(seen.statuses.size());
  for (auto& status : seen.statuses) {
    Turn& turn = turns.emplace_back(Turn{round, status});
    sortPods(turn);
    lockGroupsIfShort(turn);
    turn.decision.dependencies.freeWrite = !nodesAreMarked;
    if (!nodesAreMarked) turn.decision.timers.keepAll();
  }
  if (nodesAreMarked) {
    for (Turn& turn : turns) {
      for (auto& toMove : turn.status.podsToMove) advance(turn, toMove);
    }
    // Replacements take the longest, so they do not wait until a backlog of evictions has gone.
    round.podWritesLeft = std::max(round.podWritesLeft, mostWritesAtOnce / 2);
    startMoves(round, turns);
    for (Turn& turn : turns) {
      if (drain.lastBatch && !drain.goingBack && !drain.soaking && !isMoving(turn)) rebalance(turn);
    }
  }
  room.releaseReservations();
  decision.workloads.reserve(turns.size());
  for (Turn& turn : turns) decision.workloads.push_back(conclude(turn));
  return decision;
}

}  // namespace snp
