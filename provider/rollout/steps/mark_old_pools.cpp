#include "rollout/steps/steps.h"

namespace snp {

Result<> markOldPools(PoolRun& pools, const std::string& keptId) {
  // The cloud's label comes first, so that the next Diff finds whatever is written to nodes after it.
  for (const auto& own : std::vector(pools.inventory().ownPools)) {
    if (own.isBeingDeleted() || own.pool.state == PoolState::failed) continue;
    Pool wanted = own.pool;
    if (wanted.marks.stage == Stage::finished) wanted.marks.stage = Stage::changing;
    wanted.marks.deleting = false;
    if (wanted.marks != own.pool.marks) SNP_TRY(pools.update(wanted));
  }
  const PoolWithMachines* kept = pools.inventory().find(keptId);
  if (kept != nullptr && pools.inventory().ownPools.size() > 1)
    SNP_TRY(pools.run().reopen(kept->nodes(pools.snapshot())));
  return pools.run().mark(pools.inventory().nodesOfAllBut(keptId, pools.snapshot()),
                          [](const Node&, NodeMarks& marks) { marks.leaving = true; });
}

}  // namespace snp
