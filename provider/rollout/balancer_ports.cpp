#include "rollout/balancer_ports.h"

namespace snp {

std::vector<BalancerPort> balancerPortsOf(const PoolRun& pools) {
  const NodeFinder finder(pools.snapshot());
  std::vector<BalancerPort> ports;
  for (const auto& target : pools.balancers()) {
    BalancerPort& port =
        ports.emplace_back(BalancerPort{target.name, target.address, target.nodePorts, target.detection});
    for (const auto& own : pools.inventory().ownPools) {
      if (own.pool.id != target.poolId) continue;
      for (const auto& machine : own.machines) {
        const Node* node = finder.nodeOf(machine);
        if (node == nullptr) continue;
        port.members.insert(node->name);
        const auto health = target.healthy.find(machine.address);
        if (health != target.healthy.end() && health->second) port.healthy.insert(node->name);
      }
    }
  }
  return ports;
}

}  // namespace snp
