#pragma once

#include <string>
#include <vector>

#include "plan/pools/pool_diff.h"
#include "rollout/pool_lifecycle.h"

namespace snp {

Result<PoolWithMachines> withMachines(Cloud& cloud, const Pool& pool);

// The lineage's pools are those with its labels, the state's pool, and those of `known`, which has the marks
// of pools that may have lost their labels. `notFound`: the cluster is gone.
Result<Inventory> takeInventory(Cloud& cloud, const PoolRequest& request, const Table<PoolMarks>& known = {});
// The same from the list of pools alone, with no machines.
Inventory inventoryOf(std::vector<Pool> allPools, const PoolRequest& request,
                      const Table<PoolMarks>& known = {});
// Adds the pools that have lost their labels, by what the record and the nodes say. The nodes must be loaded.
Result<Inventory> withLostPools(Inventory found, Cloud& cloud, Cluster& cluster, const PoolRequest& request);
// Whether withLostPools() could add any.
bool mayHaveLostPools(const Inventory& inventory);

// The request's spec, with what is carried over from the pool that serves.
PoolSpec specForNewNodes(const PoolRequest& request, const Inventory& inventory);

// With its nodes loaded.
Result<std::unique_ptr<Cluster>> connectTo(const Clients& clients);
// None if the lineage has no pool.
std::optional<PoolReport> reportOf(const Inventory& inventory, const PoolRequest& request,
                                   const Snapshot& snapshot);

}  // namespace snp
