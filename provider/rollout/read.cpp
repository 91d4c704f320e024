#include "rollout/inventory.h"

namespace snp {

Result<std::optional<PoolReport>> readPools(const Clients& clients, const PoolRequest& request) {
  auto labelled = takeInventory(clients.cloud, request);
  if (failedWith(labelled, ErrorKind::notFound)) return std::nullopt;
  if (!labelled) return fail(labelled.error());
  if (labelled->ownPools.empty() && !mayHaveLostPools(*labelled)) return std::nullopt;
  const auto cluster = connectTo(clients);
  if (!cluster) {
    clients.context.reporter.warn("The nodes were not read, only the cloud's pool: " +
                                  cluster.error().message);
    return reportOf(*labelled, request, {});
  }
  SNP_LET(found, withLostPools(std::move(*labelled), clients.cloud, **cluster, request));
  return reportOf(found, request, (*cluster)->snapshot());
}

Result<UnfinishedWork> findUnfinishedWork(Cloud& cloud, const PoolRequest& request) {
  SNP_LET(pools, cloud.pools());
  const Inventory found = inventoryOf(std::move(pools), request);
  if (found.labelsLost()) return UnfinishedWork::lostLabels;
  return found.unfinished() ? UnfinishedWork::change : UnfinishedWork::none;
}

}  // namespace snp
