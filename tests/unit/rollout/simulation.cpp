#include "simulation.h"

#include <algorithm>

#include "control_plane.h"
#include "model_cluster.h"

namespace snp::sim {

PoolSpec poolOf(int size, const std::string& instanceType) {
  PoolSpec spec{"workers", "workers", size};
  spec.machines.fields[typeField] = instanceType;
  return spec;
}

App daemon(const std::string& name) {
  App app{name, AppKind::daemonSet};
  app.spec.tolerations = {{"node.kubernetes.io/unschedulable", true}, {"node.kubernetes.io/not-ready", true}};
  return app;
}

Simulation::Simulation(uint64_t seed) : world(seed), witness(world, settings) {
  settings.timeout = 3min;
  settings.readyTimeout = 40s;
  settings.soak = 8s;
  settings.deregisterDelay = 4s;
}

Result<> Simulation::call(const std::string& name, const Mishaps& mishaps,
                          const std::function<Result<>(const Clients&, const Process&)>& body) {
  world.trace("===== {}", name);
  Process process(world, witness, mishaps);
  ModelCloud modelCloud(process, cloud);
  const Clients clients{process.context(), modelCloud, [&]() -> Result<std::unique_ptr<Cluster>> {
                          return std::make_unique<ModelCluster>(process);
                        }};
  auto result = body(clients, process);
  lastWrites_ = process.writes();
  if (process.killed()) return fail(ErrorKind::cancelled, "killed");
  world.trace("===== {}", result ? "done" : result.error().message);
  // A run that has got as far as its Lease, and could reach the cluster, leaves no pod detached.
  const bool heldToTheEnd = process.writes() > 0 && process.leases.empty();
  if (heldToTheEnd && !process.unlucky()) witness.expectNoneDetached();
  return result;
}

PoolRequest Simulation::requestFor(const PoolSpec& spec) {
  if (!state_) return {fmt::format("lineage{}", ++world.lastId), "owner", spec, settings};
  return {state_->lineage, "owner", spec, settings, state_->spec, state_->poolId};
}

Result<> Simulation::up(const PoolSpec& spec, const Mishaps& mishaps) {
  const PoolRequest request = requestFor(spec);
  const std::string name = fmt::format("up: {} of {}", spec.size, valueOf(spec.machines.fields, typeField));
  return call(name, mishaps, [&](const Clients& clients, const Process& process) -> Result<> {
    const PoolOutcome outcome = state_ ? updatePool(clients, request) : createPool(clients, request);
    if (outcome.report && !process.killed()) {
      state_ = State{request.lineage, outcome.error && state_ ? state_->spec : spec, outcome.report->pool.id};
    }
    if (outcome.error) return fail(*outcome.error);
    return {};
  });
}

Result<> Simulation::destroy(const Mishaps& mishaps) {
  if (!state_) return {};
  witness.lastNodesGo = world.vmsOf("").empty();
  SNP_TRY(call("destroy", mishaps, [&](const Clients& clients, const Process&) {
    return deletePools(clients, requestFor(state_->spec), {});
  }));
  state_.reset();
  return {};
}

Result<> Simulation::undo(const Mishaps& mishaps) {
  return call("undo", mishaps, [&](const Clients& clients, const Process&) {
    return undoRollout(clients, requestFor(state_->spec));
  });
}

void Simulation::populate(const std::vector<App>& apps) {
  world.advance(6s);
  Duration longest = 0s;
  for (const auto& app : apps) {
    deploy(world, app);
    longest = std::max(longest, (app.startTime + 1s) * (app.ordered ? app.replicas : 1));
  }
  world.advance(longest + settings.settle + 3s);
  witness.takeStock();
}

void Simulation::bindBalancer(bool localTraffic) {
  world.balancer = {world.pools.front().id, localTraffic};
  world.api.services["shop/ingress"] = {"shop", "ingress",    {{"app", "ingress"}},
                                        true,   localTraffic, {ingressPort}};
  world.advance(2s);
}

void Simulation::addForeignNodes(int count) {
  Pool foreign;
  while (foreign.size < count) addMachine(world, foreign);
}

void Simulation::expectConverged(const PoolSpec& spec) {
  if (world.pools.size() != 1) return witness.object(fmt::format("{} pools are left", world.pools.size()));
  const Pool pool = world.pools.front();
  if (pool.marks.stage != Stage::finished) witness.object("the pool is left unfinished");
  if (pool.size != spec.size) witness.object("the pool has another size than declared");
  if (cloud.flexible && pool.name != spec.name) witness.object("the pool kept its suffix");
  if (!pool.machines.labels.contains("stamped-by")) witness.object("the cloud's own label was removed");
  if (pool.machines.fields != spec.machines.fields) witness.object("the pool has another template");
  for (const Vm* vm : world.vmsOf(pool.id)) {
    Labels labels = vm->madeFrom.labels;
    labels.erase("stamped-by");
    if (vm->madeFrom.fields != spec.machines.fields || labels != spec.machines.labels ||
        vm->triggersHash != spec.triggersHash || (spec.version && vm->version.olderThan(*spec.version))) {
      witness.object(fmt::format("machine {} misses the spec", vm->id));
    }
  }
  witness.expectClean();
  if (!up(spec) || lastWrites_ > 0) witness.object("a further run had work to do");
  witness.expectWhole();
}

void Simulation::expectDestroyed() {
  if (!world.pools.empty()) witness.object("a pool outlived the destroy");
  witness.expectClean();
  if (!witness.lastNodesGo) witness.expectWhole();
}

}  // namespace snp::sim
