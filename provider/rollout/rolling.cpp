#include "rollout/rolling.h"

#include <algorithm>

#include "plan/pools/batches.h"
#include "plan/pools/waves.h"
#include "rollout/steps/pool_drain.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

Result<> removeMachinesThatDoNotJoin(PoolRun& pools, const std::string& poolId) {
  SNP_LET(own, pools.ownPool(poolId));
  SNP_LET(absent, waitForLatecomers(pools.run(), own.machines));
  return absent.empty() ? Result<>()
                        : retire(pools, {.keptId = poolId, .machineIds = idsOf(absent), .goingBack = true});
}

Result<> changeTemplate(PoolRun& pools, const std::string& poolId, int size) {
  const SpecComparer& comparer = pools.comparer();
  SNP_LET(before, pools.ownPool(poolId));
  const bool replaces = !comparer.outdated(before, pools.snapshot()).empty();
  SNP_TRY(noteOrigins(pools, poolId));
  SNP_LET(present, pools.ownPool(poolId));
  Pool wanted = comparer.conformed(present.pool);
  if (replaces) {
    wanted.marks.baseSize = size;
    if (wanted.marks.stage != Stage::rolling) wanted.marks.stage = Stage::canary;
  }
  return pools.update(wanted);
}

// Adds as many machines as maxSurge allows and as are still needed, and waits for their nodes.
Result<> addSurge(PoolRun& pools, const std::string& poolId, int size, const std::vector<Machine>& outdated) {
  SNP_LET(own, pools.ownPool(poolId));
  const bool rolling = own.pool.isRolling();
  const int outdatedCount = static_cast<int>(outdated.size());
  const int upToDateCount = static_cast<int>(own.machines.size()) - outdatedCount;
  const int allowed = size + surgeOf(pools.run().settings(), size);
  const int needed = std::max(size, upToDateCount) + outdatedCount;
  const int total = outdated.empty() ? size : std::min(allowed, needed);
  const bool onlyShrinks = outdated.empty() && upToDateCount > size;

  // A node that an earlier run closed, and that stays after all, must be open before it is waited for.
  if (!outdated.empty() || (rolling && !onlyShrinks))
    SNP_TRY(steerPods(pools, outdated, nodesOf(pools.snapshot(), outdated)));
  const Stopwatch boot(pools.run().clock());
  SNP_TRY(growPool(pools, poolId, total));
  if (onlyShrinks) return {};
  // Mere growth does not wait for a machine that was ailing before.
  const Names notAwaited = rolling ? pools.comparer().notOnTrial(own, pools.snapshot()) : idsOf(own.machines);
  SNP_TRY(waitForNodes(pools,
                       {.poolId = poolId, .count = total, .exceptMachines = notAwaited, .forPods = rolling}));
  if (total > own.pool.size) pools.run().journal().noteBootTime(boot.elapsed());
  return {};
}

// The machines to remove next. Empty once the pool is as declared.
Result<std::vector<Machine>> nextBatch(PoolRun& pools, const PoolWithMachines& own, int size, int oldAtFirst,
                                       const std::vector<Machine>& outdated) {
  const RolloutSettings& settings = pools.run().settings();
  const int present = static_cast<int>(own.machines.size());
  const int surplus = present - size;
  const bool autoscalerOwnsSurplus = pools.request().spec.sizeFrom(present) == present;
  if (outdated.empty() && (surplus <= 0 || autoscalerOwnsSurplus)) return {};

  SNP_TRY(pools.loadPods());
  const WallTime now = pools.run().clock().wallNow();
  if (outdated.empty()) return chooseSurplus(own, size, pools.snapshot(), settings, now);
  const int batchSize = std::min(std::max(1, surplus + unavailableOf(settings, size)),
                                 leftInStep(settings, oldAtFirst, static_cast<int>(outdated.size())));
  return chooseBatch(settings.steps.empty() ? outdated : inNextZone(outdated, pools.snapshot()), batchSize,
                     pools.snapshot(), settings, now, own.pool.marks.stage == Stage::canary);
}

// Machines beyond the size and our own surge are an autoscaler's, and the workloads need them.
Result<> followAutoscaler(PoolRun& pools, const std::string& poolId, int& size, int surge) {
  SNP_LET(own, pools.ownPool(poolId));
  const int needed = pools.request().spec.sizeFrom(static_cast<int>(own.machines.size()) - surge);
  if (needed <= size || !own.pool.isRolling()) return {};
  own.pool.marks.baseSize = size = needed;
  return pools.update(own.pool);
}

// Returns whether there was a batch to remove. `surgeLeft` counts the extra machines that outlast a small
// step.
Result<bool> rollOneBatch(PoolRun& pools, const std::string& poolId, int& size, int oldAtFirst,
                          std::optional<int>& surgeLeft) {
  SNP_LET(before, pools.ownPool(poolId));
  const std::vector<Machine> outdated = pools.comparer().outdated(before, pools.snapshot());
  const int surge = std::min(surgeOf(pools.run().settings(), size), static_cast<int>(outdated.size()));
  // An earlier run may have left its whole surge.
  SNP_TRY(followAutoscaler(pools, poolId, size, surgeLeft.value_or(surge)));
  SNP_TRY(addSurge(pools, poolId, size, outdated));
  SNP_TRY(followAutoscaler(pools, poolId, size, surge));

  SNP_LET(own, pools.ownPool(poolId));
  SNP_LET(batch, nextBatch(pools, own, size, oldAtFirst, outdated));
  if (batch.empty()) return false;
  surgeLeft = std::max(0, static_cast<int>(std::ssize(own.machines) - std::ssize(batch)) - size);
  SNP_TRY(beginBatch(pools, outdated, batch));
  SNP_TRY(retire(
      pools, {.keptId = poolId, .machineIds = idsOf(batch), .lastBatch = batch.size() >= outdated.size()}));
  return true;
}

}  // namespace

Result<> noteOrigins(PoolRun& pools, const std::string& poolId) {
  SNP_LET(own, pools.ownPool(poolId));
  const std::string origin = pools.comparer().originOf(own);
  if (origin == originOf(pools.request().spec)) return {};
  // A machine that joins after the template has changed would pass for a new one.
  SNP_TRY(removeMachinesThatDoNotJoin(pools, poolId));
  return pools.run().mark(own.nodes(pools.snapshot()), [&](const Node&, NodeMarks& marks) {
    if (marks.madeFrom.empty()) marks.madeFrom = origin;
  });
}

Result<> rollMachines(PoolRun& pools, const std::string& poolId, int size) {
  SNP_LET(found, pools.ownPool(poolId));
  const bool anyReplaced = found.pool.marks.stage == Stage::rolling;
  const int oldAtFirst =
      anyReplaced ? size : static_cast<int>(pools.comparer().outdated(found, pools.snapshot()).size());
  SNP_TRY(changeTemplate(pools, poolId, size));
  // A machine that never joined is what paused the last run, and would pause this one.
  if (found.pool.isRolling()) SNP_TRY(removeMachinesThatDoNotJoin(pools, poolId));
  for (std::optional<int> surgeLeft;;) {
    SNP_LET(rolled, rollOneBatch(pools, poolId, size, oldAtFirst, surgeLeft));
    if (!rolled) return {};
  }
}

Result<> backOutOfRolling(PoolRun& pools, const Pool& before) {
  SNP_TRY(pools.refresh());
  SNP_TRY(pools.loadPods());
  SNP_LET(own, pools.ownPool(before.id));
  const auto added = chooseSurplus(own, before.size, pools.snapshot(), pools.run().settings(),
                                   pools.run().clock().wallNow());
  const Names going = nodesOf(pools.snapshot(), added);
  SNP_TRY(steerPods(pools, {}, going));
  Names staying = own.nodes(pools.snapshot());
  std::erase_if(staying, [&](const std::string& name) { return going.contains(name); });
  SNP_TRY(waitForReopenedNodes(pools, staying));
  pools.run().phase("Moving pods back to the old nodes");
  SNP_TRY(retire(pools, {.keptId = before.id, .machineIds = idsOf(added), .goingBack = true}));

  // The template goes back last: while a new machine remains, the pool's marks must still describe it.
  SNP_LET(present, pools.ownPool(before.id));
  Pool wanted = present.pool;
  wanted.machines = before.machines;
  wanted.liveFields = before.liveFields;
  wanted.marks.templateHash = before.marks.templateHash;
  wanted.marks.triggersHash = before.marks.triggersHash;
  return pools.update(wanted);
}

}  // namespace snp
