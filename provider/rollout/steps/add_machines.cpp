#include "base/text.h"
#include "plan/pools/names.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<std::string> addPool(PoolRun& pools, int size, Stage stage) {
  SNP_TRY(pools.run().awaitGoAhead());
  PoolSpec spec = specForNewNodes(pools.request(), pools.inventory());
  spec.name = freeName(spec.name, pools.inventory().allPools, pools.request().lineage);
  spec.size = size;
  pools.run().phase(fmt::format("Creating pool {} with {}", spec.name, counted(size, "node")));
  SNP_TRY(pools.run().mayGoOn());
  const auto created = pools.cloud().createPool(spec, pools.marksFor(stage));
  if (created) pools.remember(*created);
  // A create that failed may have left a pool all the same.
  const auto refreshed = pools.refresh();
  if (!created) return fail(created.error());
  if (!refreshed) return fail(refreshed.error());
  return created->id;
}

Result<> growPool(PoolRun& pools, const std::string& poolId, int size) {
  SNP_LET(present, pools.ownPool(poolId));
  if (present.pool.size >= size) return {};
  SNP_TRY(pools.run().awaitGoAhead());
  pools.run().phase(
      fmt::format("Adding {} to pool {}", counted(size - present.pool.size, "node"), present.pool.name));
  SNP_TRY(pools.run().mayGoOn());
  SNP_TRY(pools.cloud().growPool(present.pool, size));
  return pools.refresh();
}

}  // namespace snp
