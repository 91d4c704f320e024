#pragma once

#include <string>
#include <vector>

#include "model/pool.h"
#include "model/snapshot.h"
#include "plan/pools/node_finder.h"

namespace snp {

struct PoolWithMachines {
  Pool pool;
  std::vector<Machine> machines;
  std::vector<Machine> leavingMachines;  // the cloud is already removing these
  // The cloud no longer shows our labels on it. `pool.marks` holds what we know of them from elsewhere.
  bool labelsLost = false;
  // An earlier run may have asked the cloud to delete it, and a cloud can carry that out late.
  bool mayBeGoing = false;

  bool isBeingDeleted() const { return pool.state == PoolState::deleting; }
  bool canStay() const { return !isBeingDeleted() && !mayBeGoing; }
  Names nodes(const Snapshot& snapshot) const;
  // Also those of its leaving machines.
  Names allNodes(const Snapshot& snapshot) const;
  // Whether it has served, and yet none of its machines is a node of this cluster.
  bool isAbsentFrom(const Snapshot& snapshot) const;
};

// What the cloud shows of one lineage.
struct Inventory {
  // The one that has been serving comes first, and those that are being deleted last.
  std::vector<PoolWithMachines> ownPools;
  std::vector<Pool> allPools;  // the cluster's, as the cloud has them

  const PoolWithMachines* find(const std::string& poolId) const;
  // Must be one of `allPools`.
  const Pool& inCloud(const std::string& poolId) const;
  bool labelsLost() const;
  bool unfinished() const;
  // The first that can stay. Null if there is none.
  const PoolWithMachines* serving() const;
  // The nodes that the workloads need. An autoscaler may have grown either pool, or shrunk an idle one.
  int sizeFor(const PoolSpec& spec) const;
  int machineCount() const;
  // The same pools, stages and sizes.
  bool sameAs(const Inventory& other) const;
  Names nodesOfAllBut(const std::string& poolId, const Snapshot& snapshot) const;
  std::vector<Machine> machinesOfAllBut(const std::string& poolId) const;
};

Names idsOf(const std::vector<Machine>& machines);
std::vector<Machine> onlyWithIds(std::vector<Machine> machines, const Names& ids);
std::vector<Machine> withoutIds(std::vector<Machine> machines, const Names& ids);

// The balancer ports that are bound to the pool.
std::vector<BalancerTarget> boundTo(const std::vector<BalancerTarget>& targets, const Pool& pool);

}  // namespace snp
