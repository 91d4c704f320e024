#include "rollout/change/next.h"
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
    auto report = reportOf(*labelled, request, {});
    if (report) report->held = request.wasHeld;
    return report;
  }
  SNP_LET(found, withLostPools(std::move(*labelled), clients.cloud, **cluster, request));
  auto report = reportOf(found, request, (*cluster)->snapshot());
  if (report && request.wasHeld) {
    const auto record = readRecord(**cluster, request.lineage);
    // A lost record is no promotion.
    const bool isKnown = record && *record;
    report->held = !isKnown || isHeld(**record);
    report->newPoolIsGone = isKnown && newPoolIsGone(**record, found);
  }
  return report;
}

Result<DueWork> findDueWork(const Clients& clients, const PoolRequest& request) {
  SNP_LET(cluster, clients.connectCluster());
  SNP_LET(record, readRecord(*cluster, request.lineage));
  SNP_LET(found, takeInventory(clients.cloud, request));
  const WallTime now = clients.context.clock.wallNow();
  if (record && nextOf(*record, request, found, now) == Next::stayHeld)
    return DueWork{whyStillHeld(*record, request, now)};
  DueWork due;
  if (!request.spec.expiry.isSet() || found.ownPools.empty()) return due;
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  due.expiredNodes = SpecComparer(request.spec, request.previous)
                         .reasonsToReplace(found.ownPools.front(), cluster->snapshot());
  std::erase_if(due.expiredNodes, [](const Difference& reason) { return !reason.isExpiry(); });
  return due;
}

Result<UnfinishedWork> findUnfinishedWork(Cloud& cloud, const PoolRequest& request) {
  SNP_LET(pools, cloud.pools());
  const Inventory found = inventoryOf(std::move(pools), request);
  if (found.labelsLost()) return UnfinishedWork::lostLabels;
  return found.unfinished() ? UnfinishedWork::change : UnfinishedWork::none;
}

}  // namespace snp
