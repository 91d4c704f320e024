#include "rollout/inventory.h"

#include <algorithm>

namespace snp {

const PoolWithMachines* Inventory::find(const std::string& poolId) const {
  const auto found =
      std::ranges::find(ownPools, poolId, [](const PoolWithMachines& own) { return own.pool.id; });
  return found == ownPools.end() ? nullptr : &*found;
}

bool Inventory::unfinished() const {
  return ownPools.size() > 1 || (!ownPools.empty() && ownPools.front().pool.marks.stage != Stage::finished);
}

bool Inventory::sameAs(const Inventory& other) const {
  return std::ranges::equal(
      ownPools, other.ownPools, [](const PoolWithMachines& a, const PoolWithMachines& b) {
        return std::tie(a.pool.id, a.pool.marks, a.pool.size, a.pool.machines) ==
                   std::tie(b.pool.id, b.pool.marks, b.pool.size, b.pool.machines) &&
               (a.pool.state == PoolState::deleting) == (b.pool.state == PoolState::deleting);
      });
}

Result<PoolWithMachines> withMachines(Cloud& cloud, const Pool& pool) {
  auto machines = cloud.machines(pool);
  if (pool.state == PoolState::deleting && failedWith(machines, ErrorKind::notFound))
    return PoolWithMachines{pool};
  if (!machines)
    return failWhile(fmt::format("cannot list the machines of pool {}", pool.name), machines.error());
  std::erase_if(*machines, [](const Machine& machine) { return machine.leaving; });
  return PoolWithMachines{pool, std::move(*machines)};
}

Result<Inventory> takeInventory(Cloud& cloud, const PoolRequest& request) {
  SNP_LET(pools, cloud.pools());
  return takeInventory(cloud, request, std::move(pools));
}

Result<std::unique_ptr<Cluster>> connectTo(const Clients& clients) {
  SNP_LET(cluster, clients.connectCluster());
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  return std::move(cluster);
}

Result<Inventory> takeInventory(Cloud& cloud, const PoolRequest& request, std::vector<Pool> allPools) {
  Inventory found{{}, std::move(allPools)};
  for (const auto& pool : found.allPools) {
    const bool unmarked = pool.marks.lineage.empty() || request.lineage.empty();
    if (unmarked ? pool.id != request.poolId : pool.marks.lineage != request.lineage) continue;
    SNP_LET(own, withMachines(cloud, pool));
    found.ownPools.push_back(std::move(own));
  }
  std::ranges::stable_sort(found.ownPools, {}, [&](const PoolWithMachines& own) {
    const Pool& pool = own.pool;
    return std::tuple(pool.state == PoolState::deleting, pool.id != request.poolId,
                      pool.marks.stage == Stage::incoming);
  });
  return found;
}

std::optional<PoolReport> reportOf(const Inventory& inventory, const PoolRequest& request,
                                   const Snapshot& snapshot) {
  if (inventory.ownPools.empty()) return std::nullopt;
  const PoolWithMachines& own = inventory.ownPools.front();
  PoolReport report{own.pool};
  for (const auto& name : own.nodes(snapshot)) {
    report.nodes.push_back(name);
    const auto& version = snapshot.nodes.at(name).kubeletVersion;
    if (version && (!report.kubeletVersion || version->olderThan(*report.kubeletVersion)))
      report.kubeletVersion = version;
  }
  report.unfinished = inventory.unfinished();
  // Half-way through, a pool differs from every spec, and the next run knows why.
  if (!report.unfinished) report.drift = SpecComparer(request.spec, request.previous).drift(own, snapshot);
  return report;
}

std::vector<BalancerTarget> boundTo(const std::vector<BalancerTarget>& targets, const Pool& pool) {
  std::vector<BalancerTarget> bound;
  std::ranges::copy_if(targets, std::back_inserter(bound),
                       [&](const auto& target) { return target.poolId == pool.id; });
  return bound;
}

std::vector<BalancerPort> portsOf(const std::vector<BalancerTarget>& targets,
                                  const std::vector<PoolWithMachines>& ownPools, const Snapshot& snapshot) {
  std::vector<BalancerPort> ports;
  for (const auto& target : targets) {
    BalancerPort& port =
        ports.emplace_back(BalancerPort{target.name, target.address, target.nodePorts, target.detection});
    for (const auto& own : ownPools) {
      if (own.pool.id != target.poolId) continue;
      for (const auto& machine : own.machines) {
        const Node* node = nodeOf(snapshot, machine);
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
