#include "simulator/model_cloud.h"

#include <algorithm>

#include "base/text.h"
#include "cloud/account.h"

namespace snp::sim {
namespace {

constexpr Duration operationTime = 400ms;

std::string textOf(const Pool& pool) {
  return fmt::format("{} type={} stage={}", pool.name, valueOf(pool.machines.fields, typeField),
                     valueOf(pool.marks.toLabels(), "safenodepool/stage"));
}

}  // namespace

void addMachine(World& world, Pool& pool) {
  const std::string id = fmt::format("n{}", ++world.lastId);
  const Duration joinsAt = world.now + 2s + world.dice.upTo(3s);
  world.vms[id] = {id, pool.id, pool.machines, pool.marks.triggersHash, world.controlPlane, joinsAt};
  ++pool.size;
}

Result<std::string> ModelCloud::account() {
  if (process_.mishaps.account == Mishaps::Account::otherUnnamed) return "";
  return Caller{process_.mishaps.account == Mishaps::Account::own ? "own" : "other"}.fingerprint();
}

Result<std::vector<Pool>> ModelCloud::pools() {
  process_.sleep(std::max<Duration>(world_.cloudHangsUntil - world_.now, 0s));
  SNP_TRY(process_.read());
  std::vector<Pool> pools = world_.pools;
  for (Pool& pool : pools) {
    if (traits_.showsBusyPools && isBusy(pool.id)) pool.state = PoolState::busy;
  }
  return pools;
}

bool ModelCloud::isBusy(const std::string& poolId) const {
  const Duration* until = lookUp(world_.busyUntil, poolId);
  return until != nullptr && world_.now < *until;
}

Result<std::vector<Machine>> ModelCloud::machines(const Pool& pool) {
  SNP_TRY(process_.read());
  std::vector<Machine> machines;
  for (const Vm* vm : world_.vmsOf(pool.id)) {
    machines.push_back({vm->id, vm->id, vm->id, false, traits_.flexible ? vm->madeFrom.fields : Fields{},
                        "model://" + vm->id});
  }
  return machines;
}

Result<std::vector<BalancerTarget>> ModelCloud::balancers() {
  SNP_TRY(process_.read());
  if (!world_.balancer) return {};
  BalancerTarget target{"front/https", "192.0.2.1", world_.balancer->poolId, {ingressPort}, 2s};
  for (const Vm* vm : world_.vmsOf(target.poolId)) {
    target.healthy[vm->id] = world_.balancer->healthy.contains(vm->id);
  }
  return std::vector{target};
}

bool ModelCloud::withinQuota(int extra) const {
  for (const auto& pool : world_.pools) extra += pool.size;
  return extra <= traits_.machineQuota.value_or(extra);
}

Result<Findings> ModelCloud::check(const PoolSpec&, const ExtraCapacity& extra) {
  SNP_TRY(process_.read());
  if (withinQuota(extra.extraMachines)) return {};
  return Findings{{codes::limitQuota, "the account", "its quota is too small"}};
}

Result<NodeForecast> ModelCloud::forecast(const PoolSpec&) {
  SNP_TRY(process_.read());
  return NodeForecast{{{"cpu", 4000}, {"memory", int64_t{8} << 30}}, {}, {"cloud/pool"}};
}

Result<Pool> ModelCloud::createPool(const PoolSpec& spec, const PoolMarks& marks) {
  Pool pool{.id = fmt::format("p{}", ++world_.lastId), .name = spec.name, .logicalName = spec.logicalName};
  pool.marks = marks;
  pool.machines = spec.machines;
  pool.machines.labels["stamped-by"] = "cloud";
  pool.nodeLabels = {{"cloud/pool", pool.id}};
  const auto apply = [&]() -> Result<> {
    if (!withinQuota(spec.size)) return fail(ErrorKind::failed, "the quota is used up");
    process_.witness.beforeCreating(pool, spec.size);
    while (pool.size < spec.size) addMachine(world_, pool);
    world_.pools.push_back(pool);
    return {};
  };
  process_.sleep(process_.mishaps.createTime);
  SNP_TRY(process_.change(fmt::format("create pool {} {}", pool.id, textOf(pool)), apply, operationTime));
  return pool;
}

Result<> ModelCloud::changePool(const std::string& id, const std::string& what,
                                const std::function<Result<>(Pool&)>& apply) {
  const auto found = [&]() -> Result<> {
    const auto pool = std::ranges::find(world_.pools, id, &Pool::id);
    if (pool == world_.pools.end()) return fail(ErrorKind::notFound, "there is no pool {}", id);
    return apply(*pool);
  };
  while (isBusy(id) && !process_.killed()) process_.sleep(1s);
  return process_.change(fmt::format("pool {}: {}", id, what), found, operationTime);
}

Result<> ModelCloud::updatePool(const Pool& present, const Pool& wanted) {
  return changePool(present.id, textOf(wanted), [&](Pool& pool) -> Result<> {
    if (!traits_.flexible && (wanted.name != present.name || wanted.machines != present.machines)) {
      return fail(ErrorKind::invalid, "a pool's name and template cannot change");
    }
    if (wanted.name != present.name) pool.name = wanted.name;
    if (wanted.logicalName != present.logicalName) pool.logicalName = wanted.logicalName;
    if (wanted.marks != present.marks) pool.marks = wanted.marks;
    if (wanted.machines != present.machines) pool.machines = wanted.machines;
    return {};
  });
}

Result<> ModelCloud::growPool(const Pool& pool, int size) {
  return changePool(pool.id, fmt::format("grow to {}", size), [&](Pool& stored) -> Result<> {
    if (!withinQuota(size - stored.size)) return fail(ErrorKind::failed, "the quota is used up");
    while (stored.size < size) addMachine(world_, stored);
    return {};
  });
}

void ModelCloud::remove(const std::string& id) {
  Vm& vm = world_.vms.at(id);
  process_.witness.beforeRemoving(vm);
  vm.removedAt = world_.now;
}

Result<RemovalAnswer> ModelCloud::tryRemoval(const Clearance& clearance, const std::string& what,
                                             const std::function<Result<>(Pool&)>& apply) {
  const std::string& id = clearance.pool().id;
  world_.announce("about to remove from " + id);
  SNP_TRY(process_.read());
  if (isBusy(id)) return RemovalAnswer::busy("it is busy");
  const auto pool = std::ranges::find(world_.pools, id, &Pool::id);
  if (pool == world_.pools.end()) return RemovalAnswer{};
  if (clearance.isForWholePool() && !clearance.coversSize(pool->size)) return RemovalAnswer::grown();
  const auto removed = changePool(id, what, apply);
  if (failedWith(removed, ErrorKind::unavailable)) {
    if (clearance.isForWholePool()) process_.witness.poolsInDoubt.insert(id);
    return RemovalAnswer::unclear(removed.error().message);
  }
  SNP_TRY(removed);
  return RemovalAnswer{};
}

Result<RemovalAnswer> ModelCloud::removeMachines(const Clearance& clearance) {
  const Names& ids = clearance.machineIds();
  return tryRemoval(clearance, "remove " + join({ids.begin(), ids.end()}, ", "),
                    [&](Pool& stored) -> Result<> {
                      if (!abilities().cannotRoll.empty())
                        return fail(ErrorKind::invalid, "chosen machines cannot be removed");
                      for (const auto& id : ids) remove(id);
                      stored.size = static_cast<int>(world_.vmsOf(stored.id).size());
                      return {};
                    });
}

Result<RemovalAnswer> ModelCloud::deletePool(const Clearance& clearance) {
  const std::string& id = clearance.pool().id;
  return tryRemoval(clearance, "delete", [&](Pool&) -> Result<> {
    if (world_.balancer && world_.balancer->poolId == id) {
      return fail(ErrorKind::failed, "a load balancer is bound to it");
    }
    for (const Vm* vm : world_.vmsOf(id)) remove(vm->id);
    std::erase_if(world_.pools, [&](const Pool& other) { return other.id == id; });
    return {};
  });
}

}  // namespace snp::sim
