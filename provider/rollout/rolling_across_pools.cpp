#include "rollout/rolling_across_pools.h"

#include <algorithm>

#include "plan/pools/batches.h"
#include "plan/pools/waves.h"
#include "rollout/steps/pool_drain.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

class Roller {
 public:
  Roller(PoolRun& pools, std::string keptId, int size, bool goingBack)
      : pools_(pools), keptId_(std::move(keptId)), size_(size), goingBack_(goingBack) {}

  const std::string& keptId() const { return keptId_; }

  Result<> run() {
    SNP_TRY(labelPoolsAsChanging(pools_, keptId_, /*notesSizes=*/true));
    SNP_TRY(pools_.loadPods());
    // An earlier run's batch stays closed, and goes first.
    SNP_TRY(steerPods(pools_, oldMachines(), nodesOf(pools_.snapshot(), oldMachines())));
    SNP_TRY(keptId_.empty() ? createKeptPool() : resume());
    // An earlier run may have left its surge, and a small step leaves a part of it.
    for (int ownSurge = surge(); pools_.inventory().ownPools.size() > 1;) {
      SNP_TRY(followAutoscaler(ownSurge));
      SNP_TRY(fillKeptPool());
      SNP_TRY(followAutoscaler(surge()));
      SNP_LET(surgeLeft, removeBatch());
      ownSurge = surgeLeft;
    }
    return fillKeptPool();
  }

 private:
  const RolloutSettings& settings() const { return pools_.run().settings(); }
  std::vector<Machine> oldMachines() const { return pools_.inventory().machinesOfAllBut(keptId_); }
  int oldCount() const { return static_cast<int>(oldMachines().size()); }
  int totalCount() const { return static_cast<int>(pools_.inventory().machinesOfAllBut("").size()); }
  int surge() const { return std::min(surgeOf(settings(), size_), oldCount()); }
  int roomInKeptPool() const { return std::clamp(size_ + surge() - oldCount(), 0, size_); }

  Result<> createKeptPool() {
    SNP_LET(id, addPool(pools_, roomInKeptPool(), size_));
    keptId_ = id;
    return {};
  }

  Result<> resume() {
    SNP_LET(kept, pools_.ownPool(keptId_));
    if (goingBack_) return waitForReopenedNodes(pools_, kept.nodes(pools_.snapshot()));
    pools_.run().journal().change().test(keptId_);
    return replaceExpiredNodes(pools_, keptId_, kept.pool.size);
  }

  // Machines beyond the size and our own surge are an autoscaler's, and the workloads need them.
  Result<> followAutoscaler(int ownSurge) {
    const int needed = pools_.request().spec.sizeFrom(totalCount() - ownSurge);
    if (goingBack_ || needed <= size_) return {};
    SNP_LET(kept, pools_.ownPool(keptId_));
    kept.pool.marks.baseSize = size_ = needed;
    return pools_.update(kept.pool);
  }

  Result<> fillKeptPool() {
    SNP_LET(kept, pools_.ownPool(keptId_));
    const int count = std::max(roomInKeptPool(), kept.pool.size);
    // On the way back, what ails a node that was there is not new.
    const Names notAwaited = goingBack_ ? idsOf(kept.machines) : Names{};
    if (goingBack_ && count == kept.pool.size && std::ssize(kept.machines) >= count) return {};
    SNP_TRY(growPool(pools_, keptId_, count));
    return waitForNodes(
        pools_, {.poolId = keptId_, .count = count, .exceptMachines = notAwaited, .ofAnySpec = goingBack_});
  }

  int batchSize(int surplus) const {
    const int count = std::max(1, surplus + unavailableOf(settings(), size_));
    if (goingBack_ || oldCount() == 0) return count;
    const Pool& first = pools_.inventory().ownPools.front().pool;
    return std::min(count, leftInStep(settings(), first.marks.baseSize.value_or(first.size), oldCount()));
  }

  // Returns how many extra machines are left.
  Result<int> removeBatch() {
    SNP_LET(kept, pools_.ownPool(keptId_));
    const Snapshot& snapshot = pools_.snapshot();
    const int surplus = totalCount() - size_;
    const std::vector<Machine> old = oldMachines();
    const bool isCanary = !goingBack_ && std::ssize(kept.machines) <= surplus;
    const auto ranked =
        chooseBatch(old, oldCount(), snapshot, settings(), pools_.run().clock().wallNow(), isCanary);
    const auto batch =
        inZonesOf(newestOf(kept.machines, surplus, snapshot), ranked, batchSize(surplus), snapshot);
    if (!batch.empty()) SNP_TRY(beginBatch(pools_, old, batch));
    const bool isLast = batch.size() == old.size();
    SNP_TRY(retire(pools_, {.keptId = keptId_,
                            .machineIds = idsOf(batch),
                            .goingBack = goingBack_,
                            .lastBatch = isLast,
                            .keepsOtherPools = !isLast}));
    return std::max(0, surplus - static_cast<int>(batch.size()));
  }

  PoolRun& pools_;
  std::string keptId_;
  int size_;
  bool goingBack_;
};

}  // namespace

bool isRollingAcrossPools(const Inventory& inventory, const CloudAbilities& abilities, Strategy strategy) {
  const auto hasBaseSize = [](const PoolWithMachines& own) { return own.pool.marks.baseSize.has_value(); };
  return !abilities.editsPools && abilities.cannotRoll.empty() && strategy != Strategy::blueGreen &&
         inventory.ownPools.size() > 1 && std::ranges::any_of(inventory.ownPools, hasBaseSize);
}

bool isRollingAcrossPools(const PoolRun& pools) {
  return isRollingAcrossPools(pools.inventory(), pools.clients().cloud.abilities(),
                              pools.request().settings.strategy);
}

Result<std::string> rollIntoNewPool(PoolRun& pools, const std::string& resumedId, int size) {
  Roller roller(pools, resumedId, size, /*goingBack=*/false);
  SNP_TRY(roller.run());
  return roller.keptId();
}

Result<> rollBackToPool(PoolRun& pools, const std::string& poolId, int size) {
  return Roller(pools, poolId, size, /*goingBack=*/true).run();
}

}  // namespace snp
