#include "plan/moving/decide.h"

#include <algorithm>

#include "plan/moving/fences.h"
#include "plan/moving/mark_nodes.h"
#include "plan/moving/workload_mover.h"

namespace snp {
namespace {

// Until one pod has come up on the new nodes, an eviction could cost a pod that cannot be replaced.
void startFirstEviction(std::vector<WorkloadMover*> movers) {
  std::ranges::stable_sort(movers, std::greater<>(),
                           [](const WorkloadMover* mover) { return mover->status().ready; });
  for (WorkloadMover* mover : movers) {
    if (mover->startEviction()) return;
  }
}

// The priority below which no pod may start to move, if there is one.
std::optional<int> lowestPriorityInTurn(const Round& round, const std::vector<WorkloadMover>& movers) {
  if (!round.memory.byPriority.value_or(false)) return std::nullopt;
  std::optional<int> highest = round.others.highestPriorityWaiting();
  for (const auto& mover : movers) highest = std::max(highest, mover.priorityWaiting());
  return highest;
}

void startMoves(Round& round, std::vector<WorkloadMover>& movers) {
  const std::optional<int> lowestPriority = lowestPriorityInTurn(round, movers);
  std::vector<WorkloadMover*> inTurn;
  for (auto& mover : movers) {
    if (mover.status().priority() < lowestPriority) {
      mover.yieldToHigherPriority();
      continue;
    }
    mover.startSurges();
    inTurn.push_back(&mover);
  }
  if (round.memory.newNodesProven) {
    for (WorkloadMover* mover : inTurn) mover->startEviction();
    return;
  }
  // The first eviction keeps its turn, since a pod that follows it may have started to move meanwhile.
  for (WorkloadMover* mover : inTurn) {
    if (mover->kubeletUndidWithdrawal()) mover->startEviction();
  }
  if (!round.others.anyMoving() && std::ranges::none_of(movers, &WorkloadMover::isMoving))
    startFirstEviction(inTurn);
}

}  // namespace

Decision decide(const DrainView& view, Observation seen, const MoverMemory& memory, const DrainTotals& others,
                Room& room) {
  const Drain& drain = view.drain;
  Decision decision{.timers = memory.timers};
  decision.actions = markNodes(view, seen, memory, decision.timers);
  const bool nodesAreMarked = decision.actions.empty();
  for (auto& fence : staleFences(view.snapshot, drain.lineage, drain.leaving))
    decision.actions.emplace_back(std::move(fence));

  Round round{.view = view,
              .memory = memory,
              .others = others,
              .observed = seen.statuses,
              .room = room,
              .actions = decision.actions,
              .onHold = seen.onHold};
  std::vector<WorkloadMover> movers;
  movers.reserve(seen.statuses.size());
  for (auto& status : seen.statuses) movers.emplace_back(round, status);

  for (auto& mover : movers) mover.holdGroupsIfShort();
  if (nodesAreMarked) {
    for (auto& mover : movers) mover.finishMoves();
    startMoves(round, movers);
    if (drain.lastBatch && !drain.goingBack && !drain.soaking) {
      for (auto& mover : movers) mover.rebalance();
    }
  } else {
    for (auto& mover : movers) mover.waitForNodeMarks();
  }
  room.releaseReservations();
  decision.workloads.reserve(movers.size());
  for (auto& mover : movers) decision.workloads.push_back(std::move(mover).judge());
  return decision;
}

}  // namespace snp
