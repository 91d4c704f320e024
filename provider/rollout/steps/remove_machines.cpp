// The part of PoolDrain that removes the emptied machines.
#include <algorithm>

#include "base/text.h"
#include "rollout/steps/pool_drain.h"

namespace snp {

Result<> PoolDrain::removeMachines() {
  if (!retirement_.goingBack && retirement_.mayHold)
    SNP_TRY(pools_.run().steering().reach(Hold::beforeRemoval));
  while (const auto machines = nextToRemove()) {
    auto tried = drainer_.verifyForRemoval().and_then([&] { return tryToRemove(*machines); });
    if (tried) continue;
    if (!pools_.progress.poolsAskedToRemove.contains(machines->poolId))
      std::ignore = markRemoving(*machines, false);
    return tried;
  }
  if (retirement_.keptId.empty()) return {};
  pools_.run().journal().noteState(ChangeState::moving);
  pools_.run().steering().noteSoaked(false);
  SNP_TRY(pools_.releasePods());
  return pools_.refresh();
}

std::optional<MachinesToRemove> PoolDrain::nextToRemove() const {
  std::optional<MachinesToRemove> chosen;
  for (const auto& own : pools_.inventory().ownPools) {
    if (removedFrom_.contains(own.pool.id)) continue;
    const Names ids = idsOf(onlyWithIds(own.machines, retirement_.machineIds));
    // Not every cloud lets a pool lose its last machine.
    const bool losesAll = !ids.empty() && ids.size() == own.machines.size();
    if (own.pool.id != retirement_.keptId && (!retirement_.keepsOtherPools || losesAll))
      return MachinesToRemove{own.pool.id};
    if (!ids.empty()) chosen = {own.pool.id, ids};
  }
  return chosen;
}

Result<> PoolDrain::tryToRemove(const MachinesToRemove& machines) {
  Run& run = pools_.run();
  const PoolWithMachines* own = pools_.inventory().find(machines.poolId);
  if (own == nullptr) return {};
  // Listing the whole cluster for an attempt that must fail would be a waste.
  if (own->pool.state == PoolState::busy)
    return drainer_.waitFor({fmt::format("the cloud to finish its work on pool {}", own->pool.name)}, 500ms);
  run.journal().noteState(ChangeState::removing);
  if (announced_.insert(machines.poolId).second) {
    run.phase(machines.ids ? "Removing " + counted(std::ssize(*machines.ids), "machine")
                           : "Deleting pool " + own->pool.name);
  }
  SNP_TRY(markRemoving(machines, true));

  // No later run may move pods to machines that the cloud may yet remove. This is stored before the last
  // look, since nothing slow may follow that.
  Change& change = run.journal().change();
  change.openDeletion = {machines.poolId, run.clock().wallNow()};
  SNP_TRY(run.journal().storeChange());
  const auto obstacle = clearAndAsk(machines);
  const bool isUnanswered = pools_.progress.poolsAskedToRemove.contains(machines.poolId);
  if (isUnanswered && !machines.ids) change.poolsGoing.insert(machines.poolId);
  change.openDeletion = isUnanswered ? OpenDeletion{machines.poolId, run.clock().wallNow()} : OpenDeletion{};
  if (!removedFrom_.contains(machines.poolId)) std::ignore = run.journal().storeChange();
  if (!obstacle) return fail(obstacle.error());
  return *obstacle ? drainer_.waitFor(**obstacle, remover_.nextDelay()) : Result<>();
}

Result<std::optional<Wait>> PoolDrain::clearAndAsk(const MachinesToRemove& machines) {
  Run& run = pools_.run();
  const Stopwatch sinceListing(run.clock());
  SNP_LET(report, drainer_.verifyAfresh());
  const Duration freshFor = freshnessFor(std::exchange(lookTime_, sinceListing.elapsed()));
  if (!report || pools_.inventory().find(machines.poolId) == nullptr) return std::nullopt;
  const FreshView view{.snapshot = run.snapshot(),
                       .inventory = pools_.inventory(),
                       .balancers = pools_.balancers(),
                       .settings = run.settings(),
                       .now = run.clock().wallNow(),
                       .userKubeconfig = pools_.clients().userKubeconfig,
                       .drain = &*report,
                       .bootingMachines = bootingMachines()};
  const auto clearance = clear(machines, view, Intent::podsMoved);
  if (!clearance) return clearance.error();
  if (endsCanary(*clearance)) {
    // A pod can land during this write, so the machines are cleared once more after it.
    canaryEnded_ = true;
    SNP_TRY(pools_.setStage(machines.poolId, Stage::rolling));
    return std::nullopt;
  }

  SNP_TRY(run.mayGoOn());
  auto obstacle = remover_.attempt(pools_.cloud(), *clearance, sinceListing, freshFor);
  if (remover_.mayHaveActed()) {
    pools_.progress.poolsAskedToRemove.insert(machines.poolId);
    drainer_.noteRemovalAsked();
  }
  if (!obstacle || *obstacle) return obstacle;
  if (run.journal().hasChange()) {
    const auto removed =
        onlyWithIds(pools_.inventory().find(machines.poolId)->machines, clearance->machineIds());
    noteListedPodsOn(nodesOf(run.snapshot(), removed), run.snapshot(), run.journal().log().receipt);
  }
  removedFrom_.insert(machines.poolId);
  pools_.progress.poolsAskedToRemove.erase(machines.poolId);
  if (!retirement_.goingBack) pools_.progress.poolsRemovedFrom.insert(machines.poolId);
  drainer_.noteProgress();
  if (clearance->isForWholePool()) pools_.dropPool(machines.poolId);
  return std::nullopt;
}

// Tells an `undo` that cannot ask the cloud which nodes it must leave closed.
Result<> PoolDrain::markRemoving(const MachinesToRemove& machines, bool removing) {
  const PoolWithMachines* own = pools_.inventory().find(machines.poolId);
  if (own == nullptr) return {};
  const Names nodes =
      nodesOf(pools_.snapshot(), machines.ids ? onlyWithIds(own->machines, *machines.ids) : own->machines);
  return pools_.run().mark(nodes, [&](const Node&, NodeMarks& marks) { marks.removing = removing; });
}

// Once an old machine goes, there is no way back to all of them.
bool PoolDrain::endsCanary(const Clearance& clearance) const {
  const PoolWithMachines& own = *pools_.inventory().find(clearance.pool().id);
  if (canaryEnded_ || clearance.isForWholePool() || own.pool.marks.stage != Stage::canary) return false;
  return !onlyWithIds(pools_.comparer().outdated(own, pools_.snapshot()), clearance.machineIds()).empty();
}

}  // namespace snp
