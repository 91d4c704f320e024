#include "rollout/steps/force_delete.h"

#include "plan/removal/clear.h"
#include "rollout/steps/remover.h"

namespace snp {
namespace {

Result<> forceOnePool(const Clients& clients, const PoolRequest& request, const Inventory& found,
                      const Pool& pool) {
  constexpr Duration patience = 30min;
  const Context& context = clients.context;
  const Stopwatch sinceStart(context.clock);
  Remover remover(context);
  while (true) {
    const auto clearance = clear({pool.id}, {{}, found, {}, request.settings}, Intent::force);
    if (!clearance) return fail(clearance.error().error());
    context.reporter.status(fmt::format("Deleting {}.", clearance->text()));
    SNP_LET(obstacle, remover.attempt(clients.cloud, *clearance, sinceStart, Duration::max()));
    if (!obstacle) return {};
    obstacle->elapsed = sinceStart.elapsed();
    if (obstacle->elapsed >= patience) return fail(obstacle->error());
    SNP_TRY(pauseWhileWaiting(context, remover.nextDelay(), obstacle->text));
  }
}

}  // namespace

Result<> deleteByForce(const Clients& clients, const PoolRequest& request, const Inventory& found,
                       Cluster* cluster) {
  for (const auto& own : found.ownPools) SNP_TRY(forceOnePool(clients, request, found, own.pool));
  if (cluster == nullptr) return {};
  const std::string name = objectNameOf(request.lineage);
  const auto lease = cluster->readLease(name);
  if (lease && *lease) std::ignore = cluster->deleteLease(**lease);
  if (lease) std::ignore = cluster->deleteDocument(name);
  return {};
}

}  // namespace snp
