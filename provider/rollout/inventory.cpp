#include "rollout/inventory.h"

#include <algorithm>

#include "plan/node_marks.h"
#include "rollout/record/record.h"

namespace snp {

namespace {

bool isUnlabelled(const Pool& pool) {
  return pool.marks.lineage.empty();
}

// With nothing but the request to go by. The pool's own settings still show whether it meets a spec.
PoolMarks likelyMarks(const Pool& pool, const PoolRequest& request, Stage stage) {
  const PoolSpec& spec = pool.id == request.poolId && request.previous ? *request.previous : request.spec;
  return {request.lineage, request.owner, spec.machines.hash(), spec.triggersHash, stage};
}

// None if the pool is not the lineage's.
std::optional<PoolWithMachines> asOwnPool(const Pool& pool, const PoolRequest& request,
                                          const Table<PoolMarks>& known) {
  PoolWithMachines own{pool};
  const PoolMarks* remembered = lookUp(known, pool.id);
  if (request.lineage.empty() || isUnlabelled(pool)) {
    if (remembered != nullptr) own.pool.marks = *remembered;
    own.labelsLost = remembered != nullptr || request.labelled;
    return remembered != nullptr || pool.id == request.poolId ? std::optional(own) : std::nullopt;
  }
  if (pool.marks.lineage != request.lineage) return std::nullopt;
  // Without these, a lost hash of the triggers would pass for a change of them.
  if (pool.marks.owner.empty() || pool.marks.templateHash.empty()) {
    own.pool.marks = remembered != nullptr ? *remembered : likelyMarks(pool, request, pool.marks.stage);
    own.labelsLost = true;
  }
  own.labelsLost |= request.labelled && pool.logicalName.empty() && pool.marks.stage == Stage::finished;
  return own;
}

// Our own marks say so during a rollout, and so do the pool's labels where the cloud passes them on.
bool namesLineage(const Node& node, const std::string& lineage) {
  return markedBy(node) == lineage ||
         PoolMarks::fromLabels(node.labels).value_or(PoolMarks{}).lineage == lineage;
}

Result<Inventory> addMachines(Cloud& cloud, Inventory inventory) {
  for (PoolWithMachines& own : inventory.ownPools) {
    auto listed = withMachines(cloud, own.pool);
    // Only the list of pools can say that something is gone.
    if (failedWith(listed, ErrorKind::notFound))
      return fail(Error{ErrorKind::unavailable, listed.error().message});
    if (!listed) return fail(listed.error());
    own.machines = std::move(listed->machines);
    own.leavingMachines = std::move(listed->leavingMachines);
  }
  return inventory;
}

}  // namespace

Result<PoolWithMachines> withMachines(Cloud& cloud, const Pool& pool) {
  auto machines = cloud.machines(pool);
  if (pool.state == PoolState::deleting && failedWith(machines, ErrorKind::notFound))
    return PoolWithMachines{pool};
  if (!machines)
    return failWhile(fmt::format("cannot list the machines of pool {}", pool.name), machines.error());
  PoolWithMachines listed{pool};
  for (Machine& machine : *machines)
    (machine.leaving ? listed.leavingMachines : listed.machines).push_back(std::move(machine));
  return listed;
}

Inventory inventoryOf(std::vector<Pool> allPools, const PoolRequest& request, const Table<PoolMarks>& known) {
  Inventory found{{}, std::move(allPools)};
  for (const auto& pool : found.allPools) {
    if (auto own = asOwnPool(pool, request, known)) found.ownPools.push_back(std::move(*own));
  }
  std::ranges::stable_sort(found.ownPools, {}, [&](const PoolWithMachines& own) {
    return std::tuple(own.isBeingDeleted(), own.pool.id != request.poolId,
                      own.pool.marks.stage == Stage::incoming);
  });
  return found;
}

Result<Inventory> takeInventory(Cloud& cloud, const PoolRequest& request, const Table<PoolMarks>& known) {
  SNP_LET(pools, cloud.pools());
  return addMachines(cloud, inventoryOf(std::move(pools), request, known));
}

bool mayHaveLostPools(const Inventory& inventory) {
  return inventory.labelsLost() || std::ranges::any_of(inventory.allPools, isUnlabelled);
}

Result<Inventory> withLostPools(Inventory found, Cloud& cloud, Cluster& cluster, const PoolRequest& request) {
  if (request.lineage.empty() || !mayHaveLostPools(found)) return found;
  const Snapshot& snapshot = cluster.snapshot();
  SNP_LET(record, recordOrEmpty(cluster, request.lineage));
  Table<PoolMarks> known = record.pools;

  const Names accountedFor = found.nodesOfAllBut("", snapshot);
  Names strays;
  for (const auto& [name, node] : snapshot.nodes) {
    if (!accountedFor.contains(name) && namesLineage(node, request.lineage)) strays.insert(name);
  }
  for (const Pool& pool : found.allPools) {
    if (!isUnlabelled(pool) || pool.id == request.poolId || known.contains(pool.id)) continue;
    if (pool.id == record.poolId) {
      // A run finished it, and was killed before the engine had stored that.
      known[pool.id] = likelyMarks(pool, request, Stage::changing);
    } else if (!strays.empty()) {
      SNP_LET(candidate, withMachines(cloud, pool));
      const auto isStray = [&](const std::string& name) { return strays.contains(name); };
      if (std::ranges::any_of(candidate.nodes(snapshot), isStray))
        known[pool.id] = likelyMarks(pool, request, Stage::incoming);
    }
  }
  if (known.empty()) return found;
  return addMachines(cloud, inventoryOf(std::move(found.allPools), request, known));
}

PoolSpec specForNewNodes(const PoolRequest& request, const Inventory& inventory) {
  if (request.inherited) return *request.inherited;
  const PoolWithMachines* serving = inventory.find(request.poolId);
  // A run that was killed near its end has left the state with the id of the old pool.
  if (serving == nullptr || serving->isBeingDeleted())
    serving = request.poolId.empty() ? nullptr : inventory.serving();
  if (serving == nullptr) return request.spec;
  return SpecComparer(request.spec, request.previous).withCarriedOver(serving->pool);
}

Result<std::unique_ptr<Cluster>> connectTo(const Clients& clients) {
  SNP_LET(cluster, clients.connectCluster());
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  return std::move(cluster);
}

std::optional<PoolReport> reportOf(const Inventory& inventory, const PoolRequest& request,
                                   const Snapshot& snapshot) {
  if (inventory.ownPools.empty()) return std::nullopt;
  // With no pool in the state, as in a create, the one that serves is one that has nodes.
  const auto& pools = inventory.ownPools;
  const auto serving = std::ranges::find_if(pools, [&](const PoolWithMachines& pool) {
    return !pool.isBeingDeleted() && (pool.pool.id == request.poolId || !pool.nodes(snapshot).empty());
  });
  const PoolWithMachines& own = serving != pools.end() ? *serving : pools.front();
  PoolReport report{own.pool};
  for (const auto& name : own.nodes(snapshot)) {
    report.nodes.push_back(name);
    const auto& version = snapshot.nodes.at(name).kubeletVersion;
    if (version && (!report.kubeletVersion || version->olderThan(*report.kubeletVersion)))
      report.kubeletVersion = version;
  }
  report.unfinished = inventory.unfinished();
  report.labelsLost = inventory.labelsLost();
  // Half-way through, a pool differs from every spec, and the next run knows why.
  if (!report.unfinished) report.drift = SpecComparer(request.spec, request.previous).drift(own, snapshot);
  return report;
}

}  // namespace snp
