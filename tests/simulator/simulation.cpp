#include "simulator/simulation.h"

#include <algorithm>

#include <cstdlib>

#include "cloud/account.h"
#include "plan/other_rollouts.h"
#include "rollout/undo.h"
#include "simulator/control_plane.h"
#include "simulator/model_cluster.h"

namespace snp::sim {
namespace {

bool everyRecordTellsOfOutage(const World& world) {
  const auto tells = [&](const auto& entry) {
    const auto record = decodeRecord(entry.second);
    return record && record->proxiesLagUntil > world.wallNow() - (world.now - world.serverDownUntil);
  };
  return !world.documents.empty() && std::ranges::all_of(world.documents, tells);
}

}  // namespace

PoolSpec poolOf(int size, const std::string& instanceType, const std::string& name) {
  PoolSpec spec{name, name, size};
  spec.machines.fields[typeField] = instanceType;
  return spec;
}

App daemon(const std::string& name) {
  App app{name, AppKind::daemonSet};
  app.spec.tolerations = {{"node.kubernetes.io/unschedulable", true}, {"node.kubernetes.io/not-ready", true}};
  return app;
}

Simulation::Simulation(uint64_t seed) : world(seed), witness(world, settings) {
  world.tracing = std::getenv("SAFENODEPOOL_TRACE") != nullptr;
  settings.timeout = 3min;
  settings.readyTimeout = 40s;
  settings.soak = 8s;
  settings.deregisterDelay = 4s;
}

Result<> Simulation::call(const std::string& name, const Mishaps& mishaps,
                          const std::function<Result<>(const Clients&, const Process&)>& body) {
  // A run cannot know of an earlier outage that no run has stored.
  const bool proxiesLag = world.serverDownUntil > 0s && world.now < world.proxiesWatchAgainAt + 1s;
  if (Fiber::running() == nullptr && proxiesLag && !everyRecordTellsOfOutage(world))
    world.advance(world.proxiesWatchAgainAt + 1s - world.now);
  world.trace("===== {}", name);
  Process process(world, witness, mishaps);
  const bool wrongAccount = mishaps.account != Mishaps::Account::own;
  if (wrongAccount) copyPoolsToTwin();
  ModelCloud modelCloud(process, wrongAccount ? twin_ : world, cloud);
  if (mishaps.wrongKubeconfig) copyNodesToTwin();
  const auto connect = [&]() -> Result<std::unique_ptr<Cluster>> {
    return std::make_unique<ModelCluster>(process, mishaps.wrongKubeconfig ? twin_ : world);
  };
  witness.inWrongCluster = mishaps.wrongKubeconfig;
  running_.push_back(&process);
  auto result = body({process.context(), modelCloud, connect, mishaps.wrongKubeconfig}, process);
  std::erase(running_, &process);
  witness.inWrongCluster = false;
  lastWrites_ = process.writes();
  if (wrongAccount && (result || lastWrites_ > 0)) witness.object("a run went ahead in another account");
  if (process.killed()) return fail(ErrorKind::cancelled, "killed");
  world.trace("===== {}", result ? "done" : result.error().message);
  // A run that has got as far as its Lease, and could reach the cluster, leaves no pod detached. It may where
  // giving the pod back would fail requests, and must then say so.
  const bool heldToTheEnd = process.writes() > 0 && process.leases.empty();
  const bool admitsIt = !result && result.error().message.find("still be detached") != std::string::npos;
  // As docs/traffic.md says, a run waits for the proxies for up to two minutes, also after an earlier run's
  // outage.
  const bool followsOutage = world.serverDownUntil > 0s && world.now < world.serverDownUntil + 2min;
  const bool hasExcuse = admitsIt && (mishaps.delaysCluster() || followsOutage || witness.anyPodCrashed());
  if (heldToTheEnd && !process.unlucky() && !witness.severalLineages && !hasExcuse)
    witness.expectNoneDetached();
  return result;
}

void Simulation::copyNodesToTwin() {
  twin_.api = world.api;
  twin_.api.leases.clear();
  twin_.apps = world.apps;
  twin_.vms = world.vms;
  for (auto& [name, node] : twin_.api.nodes) node.providerId = "model://twin-" + name;
}

void Simulation::copyPoolsToTwin() {
  twin_.pools = world.pools;
  twin_.vms.clear();
  for (Pool& pool : twin_.pools) {
    pool.marks = {};
    const std::string id = "twin-" + pool.id;
    twin_.vms[id] = {id, pool.id, pool.machines};
  }
}

void Simulation::together(const std::function<void()>& first, Duration delay,
                          const std::function<void()>& second) {
  const auto fiber = std::make_shared<Fiber>(second);
  world.after(delay, [&] { fiber->resume(); });
  first();
  while (!fiber->ended()) world.advance(tick);
}

PoolRequest Simulation::requestFor(const PoolSpec& spec) {
  const State* state = lookUp(states_, spec.name);
  if (state == nullptr) return {fmt::format("lineage{}", ++world.lastId), spec.name, spec, settings};
  PoolRequest request{state->lineage, spec.name, spec, settings, state->spec, state->poolId};
  request.spec.expiry.asOf = world.wallNow();
  request.wasHeld = held;
  request.labelled = true;
  request.account = Caller{"own"}.fingerprint();
  return request;
}

void Simulation::request(Request request) {
  world.trace("USER asks to {}", nameOf(request));
  Document& document = world.documents.at(objectNameOf(states_.at("workers").lineage));
  document.data[requestKey] = fmt::format("{} {}", nameOf(request), ++world.version);
  document.resourceVersion = std::to_string(world.version);
}

Record Simulation::record() const {
  const Document* document = lookUp(world.documents, objectNameOf(states_.at("workers").lineage));
  return document != nullptr ? decodeRecord(*document).value() : Record{};
}

Result<> Simulation::withConsent(const std::function<Result<>()>& run) {
  while (true) {
    // Another pool's run may be refused for the same workload meanwhile.
    const size_t before = settings.overrides.size();
    Result<> result = run();
    for (const auto& [name, app] : world.apps) {
      const bool isOffered =
          !result && result.error().message.find(name + ", allowGap: true}") != std::string::npos;
      if (!acceptsGaps || !isOffered || witness.consentOf(app).allowGap) continue;
      world.trace("USER gives {} allowGap", name);
      settings.overrides.push_back({.workload = name, .allowGap = true});
    }
    if (result || settings.overrides.size() == before) return result;
  }
}

Result<> Simulation::up(const PoolSpec& spec, const Mishaps& mishaps) {
  return withConsent([&] { return upOnce(spec, mishaps); });
}

Result<> Simulation::upOnce(const PoolSpec& spec, const Mishaps& mishaps) {
  const PoolRequest request = requestFor(spec);
  const std::string name =
      fmt::format("up {}: {} of {}", spec.name, spec.size, valueOf(spec.machines.fields, typeField));
  return call(name, mishaps, [&](const Clients& clients, const Process& process) -> Result<> {
    const PoolOutcome outcome =
        request.previous ? updatePool(clients, request) : createPool(clients, request);
    if (outcome.report && !process.killed()) {
      held = outcome.report->held;
      states_[spec.name] = {request.lineage, outcome.error || held ? request.previous.value_or(spec) : spec,
                            outcome.report->pool.id};
    }
    if (outcome.error) return fail(*outcome.error);
    return {};
  });
}

Result<PoolPreview> Simulation::preview(const PoolSpec& spec) {
  Result<PoolPreview> preview;
  SNP_TRY(call("preview", {}, [&](const Clients& clients, const Process&) -> Result<> {
    preview = previewUpdate(clients, requestFor(spec));
    return {};
  }));
  if (lastWrites_ > 0) witness.object("a preview wrote");
  return preview;
}

Result<> Simulation::destroy(const Mishaps& mishaps, const std::string& name) {
  if (!states_.contains(name)) return {};
  if (!witness.severalLineages) witness.lastNodesGo = world.vmsOf("").empty();
  witness.mayStopLastPods = onDelete == OnDelete::stop;
  SNP_TRY(withConsent([&] {
    const PoolRequest request = requestFor(states_.at(name).spec);
    return call("destroy " + name, mishaps, [&](const Clients& clients, const Process&) {
      return deletePools(clients, request, {onDelete});
    });
  }));
  states_.erase(name);
  return {};
}

Result<> Simulation::undo(const Mishaps& mishaps, bool aborts) {
  return withConsent([&] {
    const PoolRequest request = requestFor(states_.at("workers").spec);
    return call("undo", mishaps, [&](const Clients& clients, const Process&) {
      return undoRollout(clients, request, aborts);
    });
  });
}

Result<> Simulation::undoWithNoCloud() {
  return call("undo --keep-pods", {}, [&](const Clients& clients, const Process&) -> Result<> {
    SNP_LET(cluster, clients.connectCluster());
    SNP_TRY(cluster->load(Cluster::Scope::everything));
    SNP_LET(documents, cluster->listDocuments());
    const Leftover leftover = findLeftovers(cluster->snapshot(), documents).at(0);
    return undoLeftover({clients.context, clients.connectCluster, settings, true}, *cluster, leftover);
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

void Simulation::letDaysPass(int days) {
  world.trace("{} days pass", days);
  world.advance(1min);
  world.now += days * 24h;
  world.advance(10s);
}

void Simulation::removeMachine(const std::string& id) {
  world.trace("USER removes machine {}", id);
  Vm& vm = world.vms.at(id);
  vm.removedAt = world.now;
  --std::ranges::find(world.pools, vm.poolId, &Pool::id)->size;
}

void Simulation::deletePool(const std::string& id) {
  for (const Vm* vm : world.vmsOf(id)) removeMachine(vm->id);
  std::erase_if(world.pools, [&](const Pool& pool) { return pool.id == id; });
  world.advance(10s);
}

void Simulation::expectConverged(const PoolSpec& spec) {
  if (world.pools.size() != 1) return witness.object(fmt::format("{} pools are left", world.pools.size()));
  const Pool pool = world.pools.front();
  if (pool.marks.stage != Stage::finished) witness.object("the pool is left unfinished");
  if (pool.size != spec.sizeFrom(pool.size)) witness.object("the pool has another size than declared");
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
  // After a rollback, the next run notes in the record that all is well.
  const Record before = spec.name == "workers" ? record() : Record{};
  const Condition* degraded = lookUp(before.conditions, "Degraded");
  const bool wasAborted = before.change && before.change->aborted;
  if (isUnfinished(before) || wasAborted || (degraded != nullptr && degraded->holds)) std::ignore = up(spec);
  if (!up(spec) || lastWrites_ > 0) witness.object("a further run had work to do");
  witness.expectWhole();
}

void Simulation::expectDestroyed() {
  if (!world.pools.empty()) witness.object("a pool outlived the destroy");
  witness.expectClean();
  if (!witness.lastNodesGo) witness.expectWhole();
}

}  // namespace snp::sim
