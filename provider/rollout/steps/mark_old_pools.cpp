#include <algorithm>

#include "rollout/steps/steps.h"

namespace snp {
namespace {

// The last run may have asked the cloud to remove machines of this pool. If so, that shows within this time.
Result<> awaitOpenDeletion(PoolRun& pools, const std::string& poolId) {
  constexpr Duration longestRequest = 90s;
  Run& run = pools.run();
  OpenDeletion& open = run.journal().change().openDeletion;
  // A rolling change that goes on removes those machines anyway.
  const bool reopensThem = pools.inventory().ownPools.size() > 1 || run.journal().isGoingBack();
  if (poolId.empty() || open.poolId != poolId || !reopensThem) return {};
  const WallTime end = std::min(open.since, run.clock().wallNow()) + longestRequest;

  SNP_TRY(run.await([&]() -> Result<std::optional<Wait>> {
    const bool isOver = run.clock().wallNow() >= end;
    SNP_TRY(isOver ? pools.refresh() : pools.refreshNowAndThen());
    SNP_LET(own, pools.ownPool(poolId));
    if (isOver) return std::nullopt;
    return Wait{fmt::format(
        "the cloud to show whether the last run has asked it to remove machines of pool {}", own.pool.name)};
  }));
  open = {};
  return {};
}

}  // namespace

Result<> labelPoolsAsChanging(PoolRun& pools, const std::string& keptId, bool notesSizes) {
  SNP_TRY(awaitOpenDeletion(pools, keptId));
  // The cloud's label comes first, so that the next Diff finds whatever is written to nodes after it.
  for (const auto& own : std::vector(pools.inventory().ownPools)) {
    if (own.isBeingDeleted() || own.pool.state == PoolState::failed) continue;
    Pool wanted = own.pool;
    if (wanted.marks.stage == Stage::finished) wanted.marks.stage = Stage::changing;
    wanted.marks.deleting = false;
    if (notesSizes && !wanted.marks.baseSize) wanted.marks.baseSize = own.pool.size;
    if (wanted.marks != own.pool.marks) SNP_TRY(pools.update(wanted));
  }
  return {};
}

Result<> markOldPools(PoolRun& pools, const std::string& keptId) {
  SNP_TRY(labelPoolsAsChanging(pools, keptId));
  const PoolWithMachines* kept = pools.inventory().find(keptId);
  if (kept != nullptr && pools.inventory().ownPools.size() > 1)
    SNP_TRY(pools.run().reopen(kept->nodes(pools.snapshot())));
  // An autoscaler would remove the emptied nodes, which are the way back.
  return pools.run().mark(pools.inventory().nodesOfAllBut(keptId, pools.snapshot()),
                          [](const Node&, NodeMarks& marks) { marks.leaving = marks.shielded = true; });
}

Result<> reopenOnlyPool(PoolRun& pools) {
  const PoolWithMachines* only = pools.inventory().serving();
  if (only == nullptr || std::ranges::count_if(pools.inventory().ownPools, &PoolWithMachines::canStay) > 1)
    return {};
  if (only->pool.marks.stage != Stage::changing) return {};
  return pools.run().mark(only->nodes(pools.snapshot()), [](const Node&, NodeMarks& marks) {
    if (marks.cordoned && !marks.removing) marks = marks.reopened();
  });
}

}  // namespace snp
