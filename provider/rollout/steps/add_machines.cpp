#include <algorithm>

#include "base/text.h"
#include "plan/pools/names.h"
#include "plan/pools/waves.h"
#include "rollout/steps/steps.h"
#include "rollout/turns.h"

namespace snp {
namespace {

// Two pools' runs can both find room in the quota. The one that the cloud refuses waits, and asks again.
Result<> askInTurn(PoolRun& pools, const ExtraCapacity& extra, const std::string& phase,
                   const std::function<Result<>()>& ask) {
  SNP_TRY(pools.run().awaitGoAhead());
  SNP_TRY(awaitTurn(pools, extra));
  while (true) {
    const int before = pools.inventory().machineCount();
    pools.run().phase(phase);
    SNP_TRY(pools.run().mayGoOn());
    auto asked = ask();
    // A request that failed may have left machines all the same.
    auto refreshed = pools.refresh();
    if (asked) return refreshed;
    if (!refreshed || pools.inventory().machineCount() != before || !pools.run().observe(0s)) return asked;
    SNP_LET(hasWaited, awaitTurn(pools, extra));
    if (!hasWaited) return asked;
  }
}

}  // namespace

Result<std::string> addPool(PoolRun& pools, int size, std::optional<int> baseSize) {
  const bool replaces = !std::ranges::all_of(pools.inventory().ownPools, &PoolWithMachines::isBeingDeleted);
  PoolMarks marks = pools.marksFor(replaces ? Stage::incoming : Stage::creating);
  marks.baseSize = baseSize;
  // Noted first, since a kill may come before the cloud's reply.
  Change& change = pools.run().journal().change();
  change.promoted &= change.newPoolId.empty();
  change.emptiedBefore =
      countEmptied(pools.inventory().nodesOfAllBut("", pools.snapshot()), pools.snapshot());

  PoolSpec spec = specForNewNodes(pools.request(), pools.inventory());
  spec.name = freeName(spec.name, pools.inventory().allPools, pools.request().lineage,
                       pools.clients().cloud.abilities().suffix);
  spec.size = size;
  std::string id;
  const std::string phase = fmt::format("Creating pool {} with {}", spec.name, counted(size, "node"));
  SNP_TRY(askInTurn(pools, {1, size}, phase, [&]() -> Result<> {
    SNP_LET(created, pools.cloud().createPool(spec, marks));
    pools.remember(created);
    id = created.id;
    return {};
  }));
  change.test(id);
  return id;
}

Result<> growPool(PoolRun& pools, const std::string& poolId, int size) {
  SNP_LET(present, pools.ownPool(poolId));
  const int added = size - present.pool.size;
  if (added <= 0) return {};
  const std::string phase = fmt::format("Adding {} to pool {}", counted(added, "node"), present.pool.name);
  return askInTurn(pools, {0, added}, phase, [&] { return pools.cloud().growPool(present.pool, size); });
}

}  // namespace snp
