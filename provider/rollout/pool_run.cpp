#include "rollout/pool_run.h"

#include <algorithm>

#include "base/text.h"
#include "model/keys.h"
#include "plan/pools/node_readiness.h"
#include "rollout/checks.h"
#include "rollout/steps/drainer.h"

namespace snp {
namespace {

constexpr Duration inventoryInterval = 2s;
constexpr Duration balancerInterval = 1s;
constexpr Duration returnPatience = 1min;
constexpr Duration ghostPatience = 20s;

std::vector<Machine> withIds(std::vector<Machine> machines, const Names& ids, bool wanted) {
  std::erase_if(machines, [&](const Machine& machine) { return ids.contains(machine.id) != wanted; });
  return machines;
}

}  // namespace

Names idsOf(const std::vector<Machine>& machines) {
  Names ids;
  for (const auto& machine : machines) ids.insert(machine.id);
  return ids;
}

Result<PoolRun> PoolRun::begin(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                               const std::string& purpose, Cluster::Scope scope) {
  const Record identity{request.lineage,  request.spec.name, request.owner,   request.backend,
                        request.location, request.poolId,    request.previous};
  SNP_LET(run, Run::begin(clients.context, cluster, request.settings, identity, purpose));
  PoolRun self(clients, request, std::move(run));
  SNP_TRY(cluster.load(scope));
  self.podsLoaded_ = scope == Cluster::Scope::everything;
  SNP_TRY(cluster.follow());
  SNP_TRY(self.refresh());
  return self;
}

Result<> PoolRun::refresh() {
  SNP_LET(found, snp::takeInventory(cloud(), request_));
  inventory_ = std::move(found);
  listedAt_ = run_->clock().now();
  return {};
}

Result<> PoolRun::refreshNowAndThen() {
  return run_->clock().now() - listedAt_ >= inventoryInterval ? refresh() : Result<>();
}

Result<PoolWithMachines> PoolRun::ownPool(const std::string& poolId) const {
  const PoolWithMachines* found = inventory_.find(poolId);
  if (found == nullptr || found->pool.state == PoolState::deleting) {
    return fail(ErrorKind::blocked, "pool {} was deleted from outside during the run.", poolId);
  }
  return *found;
}

Result<> PoolRun::loadPods() {
  if (!podsLoaded_) SNP_TRY(run_->cluster().load(Cluster::Scope::everything));
  podsLoaded_ = true;
  return {};
}

Result<std::string> PoolRun::createPool(int size, Stage stage) {
  PoolSpec spec = request_.spec;
  spec.name = freeName(spec.name, inventory_.allPools, request_.lineage);
  spec.size = size;
  run_->phase(fmt::format("Creating pool {} with {}", spec.name, counted(size, "node")));
  SNP_TRY(run_->mayGoOn());
  const auto created = cloud().createPool(spec, {request_.lineage, request_.owner, spec.machines.hash(),
                                                 spec.triggersHash, creating_ ? Stage::creating : stage});
  // A create that failed may have left a pool all the same.
  const auto refreshed = refresh();
  if (!created) return fail(created.error());
  if (!refreshed) return fail(refreshed.error());
  return created->id;
}

Result<> PoolRun::setStage(const std::string& poolId, Stage stage) {
  SNP_LET(present, ownPool(poolId));
  present.pool.marks.stage = stage;
  return update(present.pool);
}

Result<> PoolRun::update(Pool wanted) {
  SNP_LET(present, ownPool(wanted.id));
  const Pool& pool = present.pool;
  if (wanted.marks.templateHash.empty()) {
    // An imported pool is as the state that the import made says.
    const PoolSpec& known = request_.previous ? *request_.previous : request_.spec;
    wanted.marks.templateHash = known.machines.hash();
    wanted.marks.triggersHash = known.triggersHash;
  }
  wanted.marks.lineage = request_.lineage;
  wanted.marks.owner = request_.owner;
  if (creating_ && wanted.marks.stage != Stage::finished) wanted.marks.stage = Stage::creating;
  if (std::tie(wanted.name, wanted.logicalName, wanted.marks, wanted.machines, wanted.liveFields) ==
      std::tie(pool.name, pool.logicalName, pool.marks, pool.machines, pool.liveFields)) {
    return {};
  }
  SNP_TRY(run_->mayGoOn());
  SNP_TRY(cloud().updatePool(pool, wanted));
  return refresh();
}

Result<> PoolRun::grow(const std::string& poolId, int size) {
  SNP_LET(present, ownPool(poolId));
  if (present.pool.size >= size) return {};
  run_->phase(
      fmt::format("Adding {} to pool {}", counted(size - present.pool.size, "node"), present.pool.name));
  SNP_TRY(run_->mayGoOn());
  SNP_TRY(cloud().growPool(present.pool, size));
  return refresh();
}

Result<> PoolRun::awaitMachines(const std::string& poolId, int count, const Names& settled, bool fit) {
  if (fit) SNP_TRY(loadPods());
  return run_->await([&] { return machinesObstacle(poolId, count, settled, fit); });
}

Result<std::optional<Wait>> PoolRun::machinesObstacle(const std::string& poolId, int count,
                                                      const Names& settled, bool fit) {
  SNP_TRY(refreshNowAndThen());
  SNP_LET(present, ownPool(poolId));
  const Pool& pool = present.pool;
  const std::vector<Machine> machines = withIds(present.machines, settled, false);
  const Names nodes = nodesOf(snapshot(), machines);
  if (fit) SNP_TRY(run_->mark(nodes, [](const Node&, NodeMarks& marks) { marks.shielded = true; }));
  SNP_TRY(labelNodes(nodes));

  const std::string problem = pool.problem.empty() ? "" : fmt::format(" (the cloud says: {})", pool.problem);
  if (pool.state == PoolState::failed)
    return fail(ErrorKind::unhealthy, "pool {} has failed{}.", pool.name, problem);
  for (const auto& machine : machines) {
    if (const auto flaw = comparer().flawOf(present, machine, snapshot())) {
      return fail(ErrorKind::unhealthy, "the new machine {} does not meet the spec ({}).", machine.id,
                  flaw->text());
    }
  }
  Wait wait{"", "", 0s, run_->settings().readyTimeout, ErrorKind::unhealthy};
  // An autoscaler may have taken an empty node before we could shield it.
  const auto unmade = std::max<int64_t>(
      0, (request_.spec.maxSize ? std::min(count, pool.size) : count) - std::ssize(present.machines));
  if (const auto absent = unmade + std::ssize(machines) - std::ssize(nodes); absent > 0) {
    wait.text =
        fmt::format("{} of pool {} to join the cluster{}", counted(absent, "node"), pool.name, problem);
    wait.wayOn =
        "Check that its machines start, and that their security groups and networks let them reach the "
        "control plane.";
    return wait;
  }
  // Some clouds give a node its labels and taints only after it has joined.
  for (const auto& name : nodes) {
    const Node* node = lookUp(snapshot().nodes, name);
    if (!fit || node == nullptr || std::ranges::includes(node->labels, pool.nodeLabels)) continue;
    wait.text = fmt::format("node {} to be given the labels of pool {}", name, pool.name);
    return wait;
  }
  const auto unfit =
      fit ? whyNotFitForPods(snapshot(), nodesOf(snapshot(), machines), request_.spec.machines.taints)
          : std::nullopt;
  if (!unfit) return std::nullopt;
  wait.text = *unfit;
  return wait;
}

// Not every cloud passes a pool's labels on to its nodes, and an adopted pool's nodes have none of ours.
Result<> PoolRun::labelNodes(const Names& nodes) {
  for (const auto& name : nodes) {
    for (int attempt = 0; const Node* node = lookUp(snapshot().nodes, name); ++attempt) {
      if (valueOf(node->labels, keys::pool) == request_.spec.logicalName) break;
      const auto patched =
          run_->cluster().patchNode({name, node->resourceVersion, {{keys::pool, request_.spec.logicalName}}});
      if (patched || failedWith(patched, ErrorKind::notFound)) break;
      if (!failedWith(patched, ErrorKind::conflict) || attempt == 10) return patched;
    }
  }
  return {};
}

Result<> PoolRun::awaitReturn(const Names& nodes) {
  SNP_TRY(loadPods());
  const Instant end = run_->clock().now() +
                      std::min({returnPatience, run_->settings().readyTimeout, run_->settings().timeout / 2});
  return run_->await([&]() -> Result<std::optional<Wait>> {
    Names ready;
    std::vector<Taint> taints;
    for (const auto& name : nodes) {
      const Node* node = lookUp(snapshot().nodes, name);
      if (node == nullptr || !node->ready) continue;
      ready.insert(name);
      taints.insert(taints.end(), node->taints.begin(), node->taints.end());
    }
    const auto unfit = whyNotFitForPods(snapshot(), ready, taints);
    if (!unfit || run_->clock().now() >= end) return std::nullopt;
    return Wait{*unfit};
  });
}

Result<> PoolRun::retire(const std::string& keptId, const Names& machineIds, Drain drain) {
  SNP_TRY(loadPods());
  drain.mayGrow = request_.spec.maxSize.has_value();
  const auto keepCurrent = [&](Drain& current, bool certain) {
    return updateDrain(keptId, machineIds, current, certain);
  };
  // Once an old machine goes, there is no way back to all of them. The stage is written at most once.
  bool canaryEnded = false;
  const auto endCanary = [&]() -> Result<bool> {
    SNP_LET(kept, ownPool(keptId));
    if (canaryEnded || kept.pool.marks.stage != Stage::canary ||
        withIds(comparer().outdated(kept, snapshot()), machineIds, true).empty()) {
      return false;
    }
    SNP_TRY(setStage(keptId, Stage::rolling));
    canaryEnded = true;
    return true;
  };
  SNP_TRY(emptyNodes(*run_, std::move(drain), keepCurrent, endCanary));

  for (const auto& other : std::vector(inventory_.ownPools)) {
    if (other.pool.id == keptId) continue;
    run_->phase("Deleting pool " + other.pool.name);
    SNP_TRY(run_->mayGoOn());
    SNP_TRY(cloud().deletePool(other.pool));
  }
  SNP_LET(kept, ownPool(keptId));
  if (const Names going = idsOf(withIds(kept.machines, machineIds, true)); !going.empty()) {
    run_->phase("Removing " + counted(std::ssize(going), "machine"));
    SNP_TRY(run_->mayGoOn());
    SNP_TRY(cloud().removeMachines(kept.pool, {going.begin(), going.end()}));
  }
  SNP_TRY(run_->releasePods());
  return refresh();
}

Result<> PoolRun::updateDrain(const std::string& keptId, const Names& machineIds, Drain& drain,
                              bool certain) {
  SNP_TRY(certain ? refresh() : refreshNowAndThen());
  SNP_LET(kept, ownPool(keptId));
  const bool bound = !boundTo(balancers_, kept.pool).empty();
  if (certain || !balancersAt_ || (bound && run_->clock().now() - *balancersAt_ >= balancerInterval)) {
    SNP_LET(targets, cloud().balancers());
    balancers_ = std::move(targets);
    balancersAt_ = run_->clock().now();
  }
  drain.balancers = portsOf(balancers_, inventory_.ownPools, snapshot());
  drain.leaving = nodesOf(snapshot(), withIds(kept.machines, machineIds, true));
  for (const auto& other : inventory_.ownPools) {
    if (other.pool.id == keptId) continue;
    drain.leaving.merge(other.allNodes(snapshot()));
    if (const Findings locks = checkUnbound(balancers_, other.pool, ""); !locks.empty()) {
      return fail(ErrorKind::blocked, "{}: {}.", locks.front().subject, locks.front().cause);
    }
  }
  const Names outdated = drain.goingBack ? Names{} : idsOf(comparer().outdated(kept, snapshot()));
  drain.arrivals = nodesOf(snapshot(), withIds(withIds(kept.machines, machineIds, false), outdated, false));
  return {};
}

Result<> PoolRun::finish(const std::string& keptId, bool conform, Ending outcome,
                         const std::string& message) {
  SNP_LET(kept, ownPool(keptId));
  const Names nodes = kept.nodes(snapshot());
  if (podsLoaded_) SNP_TRY(run_->releasePods());
  // The Node of a removed machine stays closed, or pods would be sent to it.
  Names ghosts;
  SNP_TRY(run_->mark(run_->markedNodes(), [&](const Node& node, NodeMarks& marks) {
    if (marks.leaving && !nodes.contains(node.name)) {
      ghosts.insert(node.name);
      marks.baselines.clear();
    } else {
      marks = {};
    }
  }));
  if (conform) SNP_TRY(labelNodes(nodes));

  Pool wanted = conform ? comparer().conformed(kept.pool) : kept.pool;
  if (cloud().abilities().renames) {
    std::vector<Pool> others = inventory_.allPools;
    std::erase_if(others, [&](const Pool& pool) { return pool.id == keptId; });
    const std::string name = freeName(request_.spec.name, others, request_.lineage);
    // An undo drops a suffix too: no later run would take it for drift.
    if (isNamedAfter(wanted.name, request_.spec.name) ? name == request_.spec.name : conform)
      wanted.name = name;
  }
  wanted.marks.stage = Stage::finished;
  wanted.marks.baseSize.reset();
  if (conform) run_->journal().applied(request_.spec, keptId);
  SNP_TRY(awaitGone(ghosts));
  SNP_TRY(run_->journal().end(outcome, message));
  return update(wanted);
}

Result<> PoolRun::awaitGone(const Names& nodes) {
  const Instant end = run_->clock().now() + std::min(ghostPatience, run_->settings().timeout / 2);
  return run_->await([&]() -> Result<std::optional<Wait>> {
    const bool remain =
        std::ranges::any_of(nodes, [&](const std::string& name) { return snapshot().nodes.contains(name); });
    if (!remain || run_->clock().now() >= end) return std::nullopt;
    return Wait{"the old nodes to leave the cluster"};
  });
}

Error PoolRun::stop(const Error& cause, const std::string& action) {
  const auto released = podsLoaded_ ? run_->releasePods() : Result<>();
  std::vector<std::string> pools;
  for (const auto& own : inventory_.ownPools) pools.push_back(own.pool.name);
  std::string message = fmt::format("Could not {}: {}", action, sentenceOf(cause));
  if (!released)
    message += fmt::format("\nPods may still be detached ({}); they keep serving.", released.error().message);
  if (!pools.empty()) {
    message += fmt::format("\nThe machines of {} {} are kept.", pools.size() == 1 ? "pool" : "pools",
                           join(pools, " and "));
  }
  if (released) std::ignore = run_->journal().end(Ending::stopped, message);
  return {cause.kind, message};
}

}  // namespace snp
