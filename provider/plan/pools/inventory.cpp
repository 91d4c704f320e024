#include "plan/pools/inventory.h"

#include <algorithm>
#include <iterator>
#include <tuple>

namespace snp {

Names PoolWithMachines::nodes(const Snapshot& snapshot) const {
  return nodesOf(snapshot, machines);
}

Names PoolWithMachines::allNodes(const Snapshot& snapshot) const {
  Names names = nodes(snapshot);
  names.merge(nodesOf(snapshot, leavingMachines));
  return names;
}

bool PoolWithMachines::isAbsentFrom(const Snapshot& snapshot) const {
  const bool mayNotHaveJoined = pool.marks.stage == Stage::creating || pool.marks.stage == Stage::incoming;
  return !mayNotHaveJoined && !isBeingDeleted() && !machines.empty() && allNodes(snapshot).empty();
}

const PoolWithMachines* Inventory::find(const std::string& poolId) const {
  const auto found =
      std::ranges::find(ownPools, poolId, [](const PoolWithMachines& own) { return own.pool.id; });
  return found == ownPools.end() ? nullptr : &*found;
}

const Pool& Inventory::inCloud(const std::string& poolId) const {
  return *std::ranges::find(allPools, poolId, &Pool::id);
}

bool Inventory::labelsLost() const {
  return std::ranges::any_of(ownPools, &PoolWithMachines::labelsLost);
}

bool Inventory::unfinished() const {
  if (ownPools.empty()) return false;
  return ownPools.size() > 1 || ownPools.front().pool.marks.stage != Stage::finished || labelsLost();
}

const PoolWithMachines* Inventory::serving() const {
  const auto found = std::ranges::find_if(ownPools, &PoolWithMachines::canStay);
  return found == ownPools.end() ? nullptr : &*found;
}

int Inventory::sizeFor(const PoolSpec& spec) const {
  int largest = 0;
  for (const PoolWithMachines& own : ownPools) {
    if (!own.isBeingDeleted()) largest = std::max(largest, own.pool.marks.baseSize.value_or(own.pool.size));
  }
  return spec.sizeFrom(largest);
}

int Inventory::machineCount() const {
  int count = 0;
  for (const PoolWithMachines& own : ownPools) count += own.pool.size;
  return count;
}

bool Inventory::sameAs(const Inventory& other) const {
  return std::ranges::equal(
      ownPools, other.ownPools, [](const PoolWithMachines& a, const PoolWithMachines& b) {
        return std::tie(a.pool.id, a.pool.marks, a.pool.size, a.pool.machines, a.mayBeGoing) ==
                   std::tie(b.pool.id, b.pool.marks, b.pool.size, b.pool.machines, b.mayBeGoing) &&
               (a.pool.state == PoolState::deleting) == (b.pool.state == PoolState::deleting);
      });
}

Names Inventory::nodesOfAllBut(const std::string& poolId, const Snapshot& snapshot) const {
  Names nodes;
  for (const auto& own : ownPools) {
    if (own.pool.id != poolId) nodes.merge(own.allNodes(snapshot));
  }
  return nodes;
}

std::vector<Machine> Inventory::machinesOfAllBut(const std::string& poolId) const {
  std::vector<Machine> machines;
  for (const auto& own : ownPools) {
    if (own.pool.id != poolId) std::ranges::copy(own.machines, std::back_inserter(machines));
  }
  return machines;
}

Names idsOf(const std::vector<Machine>& machines) {
  Names ids;
  for (const auto& machine : machines) ids.insert(machine.id);
  return ids;
}

std::vector<Machine> onlyWithIds(std::vector<Machine> machines, const Names& ids) {
  std::erase_if(machines, [&](const Machine& machine) { return !ids.contains(machine.id); });
  return machines;
}

std::vector<Machine> withoutIds(std::vector<Machine> machines, const Names& ids) {
  std::erase_if(machines, [&](const Machine& machine) { return ids.contains(machine.id); });
  return machines;
}

std::vector<BalancerTarget> boundTo(const std::vector<BalancerTarget>& targets, const Pool& pool) {
  std::vector<BalancerTarget> bound;
  std::ranges::copy_if(targets, std::back_inserter(bound),
                       [&](const auto& target) { return target.poolId == pool.id; });
  return bound;
}

}  // namespace snp
