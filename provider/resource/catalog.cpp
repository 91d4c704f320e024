#include "resource/fleet_gate.h"
#include "resource/node_pool_guard.h"
#include "resource/provider.h"
#include "resource/safe_node_pool.h"

namespace snp {

std::unique_ptr<Provider> makeProvider() {
  auto provider = std::make_unique<Provider>();
  provider->add(std::make_unique<SafeNodePool>(
      backends(), PoolOperations{previewCreate, previewUpdate, readPools, findUnfinishedWork, createPool,
                                 updatePool, deletePools, connectCluster, findDueWork}));
  provider->add(std::make_unique<NodePoolGuard>(connectCluster));
  provider->add(std::make_unique<FleetGate>());
  provider->add(std::make_unique<GetDrift>());
  return provider;
}

}  // namespace snp
