#include <algorithm>

#include "simulator/control_plane.h"

namespace snp::sim {
namespace {

constexpr Duration upBetweenCrashes = 4s;
constexpr Duration statusSyncInterval = 10s;
constexpr Duration detachTime = 2s;
constexpr Duration nodeOutlivesMachine = 5s;
constexpr Duration healthCheckInterval = 2s;
constexpr const char* notReadyTaint = "node.kubernetes.io/not-ready";

void setReady(World& world, Pod& pod, bool ready, const char* problem) {
  if (pod.ready == ready && pod.problem == problem) return;
  world.trace("  {} on {} is {}", pod.name, pod.node, ready ? "ready" : problem);
  if (std::exchange(pod.withdrawn, false)) world.withdrawnAt.erase(pod.uid);
  pod.ready = ready;
  pod.readySince = ready ? std::optional(world.wallNow()) : std::nullopt;
  pod.unreadySince = ready ? std::nullopt : std::optional(pod.unreadySince.value_or(world.wallNow()));
  pod.problem = problem;
  // Nobody updates the containers of a lost node.
  if (pod.problem != "NodeLost") pod.anyContainerRuns = ready || pod.problem == probeFails;
  world.publishPod(pod.key());
}

// Returns whether the pod has all its volumes. One that is attached elsewhere must be detached first.
bool attachVolumes(World& world, const Pod& pod) {
  return std::ranges::all_of(pod.claims, [&](const std::string& volume) {
    const auto [entry, isNew] = world.api.attachments.try_emplace(volume, VolumeAttachment{pod.node, volume});
    if (isNew) world.publishAttachment(volume);
    return entry->second.node == pod.node;
  });
}

void remove(World& world, const std::string& key) {
  const Pod pod = world.api.pods.at(key);
  world.erasePod(key);
  for (const auto& volume : pod.claims) {
    world.after(detachTime, [&world, volume, key] {
      const VolumeAttachment* attachment = lookUp(world.api.attachments, volume);
      const Pod* successor = lookUp(world.api.pods, key);
      if (attachment == nullptr || (successor != nullptr && successor->node == attachment->node)) return;
      world.api.attachments.erase(volume);
      world.publishAttachment(volume);
    });
  }
}

// A kubelet compares each pod's status with its own now and then, and writes back what it had.
void putReadyBack(World& world, Pod& pod, const Vm& vm) {
  if (!pod.withdrawn || (world.now - vm.joinsAt) % statusSyncInterval >= tick) return;
  world.trace("  the kubelet puts {} back", pod.name);
  pod.withdrawn = false;
  pod.ready = true;
  world.withdrawnAt.erase(pod.uid);
  world.publishPod(pod.key());
}

void runPod(World& world, Pod& pod, const App& app, const Vm& vm) {
  putReadyBack(world, pod, vm);
  const WallTime now = world.wallNow();
  if (!pod.startedAt) {
    if (!attachVolumes(world, pod)) return;
    pod.startedAt = now;
    pod.phase = PodPhase::running;
    world.publishPod(pod.key());
  }
  const Duration age = now - *pod.startedAt;
  const bool ordinary = app.kind == AppKind::deployment || app.kind == AppKind::statefulSet;
  const bool broken = app.broken && (app.kind != AppKind::statefulSet ||
                                     pod.name == fmt::format("{}-{}", app.name, app.replicas - 1));
  if (app.kind == AppKind::job && age >= app.runTime) {
    pod.phase = PodPhase::succeeded;
    setReady(world, pod, false, "Completed");
  } else if (age < app.startTime) {
    return;
  } else if (app.secretDeletedAt && now - pod.createdAt < world.now - *app.secretDeletedAt) {
    setReady(world, pod, false, "CreateContainerConfigError: no such Secret");
  } else if (broken || (ordinary && vm.is(flaw::podsNeverStart))) {
    setReady(world, pod, false, "CreateContainerError: it cannot start");
  } else if (const Duration* until = lookUp(world.probeFailsUntil, pod.uid);
             until != nullptr && world.now < *until) {
    setReady(world, pod, false, probeFails);
  } else if (!pod.ready && !pod.withdrawn) {
    if (!pod.lastExitAt || world.now >= world.downUntil[pod.uid]) setReady(world, pod, true, "");
  } else if (const auto upFor = ordinary && vm.is(flaw::podsCrash) ? upBetweenCrashes : app.crashesAfter;
             upFor && now - *pod.readySince >= *upFor) {
    crash(world, pod);
  }
}

void join(World& world, Vm& vm) {
  vm.joined = true;
  Node node{
      .name = vm.id, .uid = "node-" + vm.id, .createdAt = world.wallNow(), .labels = vm.madeFrom.labels};
  node.labels["kubernetes.io/hostname"] = vm.id;
  node.labels["cloud/pool"] = vm.poolId;
  const auto pool = std::ranges::find(world.pools, vm.poolId, &Pool::id);
  if (pool != world.pools.end()) node.labels["safenodepool/pool"] = pool->logicalName;
  node.taints = {{notReadyTaint, "", "NoSchedule"}};
  node.providerId = "model://" + vm.id;
  node.kubeletVersion = vm.version;
  node.capacity = node.allocatable = {{"cpu", 4000}, {"memory", int64_t{8} << 30}, {"pods", 110}};
  world.api.nodes[vm.id] = node;
  world.trace("  node {} joins", vm.id);
  world.publishNode(vm.id);
}

void setReady(World& world, Node& node, bool ready) {
  if (node.ready == ready) return;
  node.ready = ready;
  node.problem = ready ? "" : "NodeStatusUnknown";
  std::erase_if(node.taints, [](const Taint& taint) { return taint.key == notReadyTaint; });
  if (!ready) node.taints.push_back({notReadyTaint, "", "NoSchedule"});
  world.publishNode(node.name);
  for (auto& [key, pod] : world.api.pods) {
    if (!ready && pod.node == node.name && (pod.ready || pod.withdrawn))
      setReady(world, pod, false, "NodeLost");
  }
}

void checkHealth(World& world, Balancer& balancer) {
  balancer.healthy.clear();
  const auto pods = world.podsOf(world.apps.at("ingress"));
  for (const Vm* vm : world.vmsOf(balancer.poolId)) {
    const Node* node = lookUp(world.api.nodes, vm->id);
    const bool local =
        std::ranges::any_of(pods, [&](const Pod* pod) { return pod->node == vm->id && pod->serving(); });
    if (node != nullptr && node->ready && vm->running() && (local || !balancer.localTraffic))
      balancer.healthy.insert(vm->id);
  }
}

}  // namespace

void crash(World& world, Pod& pod, Duration downFor) {
  world.downUntil[pod.uid] = world.now + downFor;
  ++pod.restarts;
  pod.lastExitAt = world.wallNow();
  pod.lastExitReason = "OOMKilled";
  setReady(world, pod, false, "CrashLoopBackOff");
}

Table<Lease> nodeLeases(const World& world) {
  Table<Lease> leases;
  for (const auto& [name, node] : world.api.nodes) {
    const Vm& vm = world.vms.at(name);
    const Duration lastAlive =
        std::min({world.now, vm.diedAt.value_or(world.now), vm.removedAt.value_or(world.now)});
    const Duration sinceHeartbeat =
        world.now - lastAlive + (lastAlive - vm.joinsAt) % world.heartbeatInterval;
    leases[name] = {
        .name = name, .duration = 4 * world.heartbeatInterval, .renewedAt = world.wallNow() - sinceHeartbeat};
  }
  return leases;
}

void runKubelets(World& world) {
  std::vector<std::string> gone;
  for (auto& [key, pod] : world.api.pods) {
    const App* app = world.appOf(pod);
    const Vm* vm = lookUp(world.vms, pod.node);
    if (vm == nullptr ? pod.terminating() : !world.api.nodes.contains(pod.node)) {
      gone.push_back(key);
    } else if (vm == nullptr || !vm->running() || vm->is(flaw::neverReady)) {
      if (pod.terminating() && app == nullptr) gone.push_back(key);
    } else if (pod.terminating()) {
      const Duration stopping = world.wallNow() - (*pod.deletedAt - pod.spec->gracePeriod);
      if (app == nullptr || (stopping >= app->stopTime && pod.finalizers.empty())) gone.push_back(key);
    } else if (app != nullptr && !pod.finished()) {
      runPod(world, pod, *app, *vm);
    }
  }
  for (const auto& key : gone) remove(world, key);
}

void runMachines(World& world) {
  for (auto& [id, vm] : world.vms) {
    if (!vm.joined && vm.running() && world.now >= vm.joinsAt && !vm.is(flaw::neverJoins)) join(world, vm);
    const auto node = world.api.nodes.find(id);
    if (node == world.api.nodes.end()) continue;
    if (!vm.removedAt) {
      const bool missed = vm.diedAt && world.now >= *vm.diedAt + nodeGracePeriod;
      node->second.silent = missed;
      setReady(world, node->second, !missed && world.now >= vm.joinsAt + 1s && !vm.is(flaw::neverReady));
    } else if (world.now >= *vm.removedAt + nodeOutlivesMachine) {
      world.trace("  node {} is gone", id);
      world.api.nodes.erase(node);
      world.publishNode(id);
    }
  }
  if (world.balancer && world.now % healthCheckInterval == 0s) checkHealth(world, *world.balancer);
}

}  // namespace snp::sim
