#include "large_cluster.h"

#include <algorithm>

#include "model/keys.h"
#include "patching.h"
#include "traits.h"

namespace snp::scale {
namespace {

constexpr int replicas = 10;
constexpr int deploymentsPerNamespace = 25;
constexpr Duration writeTime = 20ms;
constexpr Duration controllerLag = 50ms;
constexpr Duration startTime = 15s;
constexpr Duration stopTime = 2s;
constexpr Duration joinTime = 1min;
constexpr int64_t gibibyte = int64_t{1} << 30;

// As long as a real one, and in no order.
std::string uidOf(int64_t number) {
  const uint64_t scattered = static_cast<uint64_t>(number) * 0x9E3779B97F4A7C15U;
  return fmt::format("{:016x}-{:019}", scattered, number);
}

OwnerReference referenceTo(const Controller& controller) {
  return {controller.apiVersion, controller.kind, controller.name, controller.uid, controller.traits};
}

// The key of its budget and of its Service.
std::string appOf(const Pod& pod) {
  return pod.ns + "/" + valueOf(pod.labels, "app");
}

}  // namespace

LargeCluster::LargeCluster(ModelTime& time, const std::string& poolId, int nodes) : time_(time) {
  const ModelTime::InModel inModel(time_);
  changes_.everything = true;
  for (const char* name : {"network", "logs"}) {
    Controller& daemonSet = addController("DaemonSet", "kube-system", name);
    daemonSet.podLabels = {{"app", name}};
    daemonSet.podSpec = std::make_shared<const PodSpec>(PodSpec{.tolerations = {{.anyValue = true}}});
    daemonSets_.push_back(daemonSet.uid);
  }
  for (int index = 0; index < nodes; ++index) addNode(nodeName(poolId, index), {});
  for (int number = 0; number < nodes * movingPodsPerNode / replicas; ++number)
    addDeployment(number, poolId, nodes);
}

std::string LargeCluster::nodeName(const std::string& poolId, int index) {
  return fmt::format("pool-{}-node-{}", poolId, index);
}

Controller& LargeCluster::addController(const std::string& kind, const std::string& ns,
                                        const std::string& name) {
  const std::string uid = uidOf(++lastNumber_);
  return snapshot_.controllers[uid] = {.kind = kind,
                                       .ns = ns,
                                       .name = name,
                                       .uid = uid,
                                       .apiVersion = "apps/v1",
                                       .traits = build::traitsOf(kind),
                                       .replicas = replicas,
                                       .selector = Selector::of({{"app", name}})};
}

// Each has a Service. Of ten, three have a budget, and one runs at most one pod on a node.
void LargeCluster::addDeployment(int number, const std::string& poolId, int nodes) {
  const std::string ns = fmt::format("team-{}", number / deploymentsPerNamespace);
  const std::string name = fmt::format("app-{}", number);
  const Controller& deployment = addController("Deployment", ns, name);
  Controller& replicaSet = addController("ReplicaSet", ns, name + "-5d8f7c9b6d");
  replicaSet.owner = referenceTo(deployment);
  replicaSet.selector = Selector::of({{"app", name}, {keys::templateHash, "5d8f7c9b6d"}});
  snapshot_.services[ns + "/" + name] = {ns, name, {{"app", name}}};
  if (number % 10 < 3) {
    snapshot_.budgets[ns + "/" + name] = {.ns = ns,
                                          .name = name,
                                          .selector = deployment.selector,
                                          .maxUnavailable = Amount{1},
                                          .desiredHealthy = replicas - 1};
  }

  PodSpec spec{.requests = {{"cpu", 100}, {"memory", gibibyte / 4}}};
  if (number % 10 == 0) spec.antiAffinity = {{deployment.selector, {}, {}, keys::hostname}};
  const auto shared = std::make_shared<const PodSpec>(std::move(spec));
  Labels labels{{"app", name}, {keys::templateHash, "5d8f7c9b6d"}};
  for (const char* key : {"name", "instance", "part-of"})
    labels[fmt::format("app.kubernetes.io/{}", key)] = name;
  for (int replica = 0; replica < replicas; ++replica) {
    Pod& pod = addPod(replicaSet, labels, shared);
    pod.node = nodeName(poolId, (number * replicas + replica) % nodes);
    setReady(pod, true);
    pod.readySince = time_.wallNow() - 1h;
  }
}

void LargeCluster::addNode(const std::string& name, const Labels& labels) {
  Node& node =
      snapshot_.nodes[name] = {.name = name, .uid = uidOf(++lastNumber_), .labels = labels, .ready = true};
  node.labels[keys::hostname] = name;
  node.providerId = "model://" + name;
  node.capacity = node.allocatable = {{"cpu", 8000}, {"memory", 32 * gibibyte}, {"pods", 110}};
  changes_.note(&Snapshot::nodes, name);
  for (const auto& uid : daemonSets_) {
    const Controller& daemonSet = snapshot_.controllers.at(uid);
    Pod& pod = addPod(daemonSet, daemonSet.podLabels, daemonSet.podSpec);
    pod.node = name;
    setReady(pod, true);
  }
}

Pod& LargeCluster::addPod(const Controller& owner, const Labels& labels,
                          std::shared_ptr<const PodSpec> spec) {
  const std::string uid = uidOf(++lastNumber_);
  const std::string name = fmt::format("{}-{:x}", owner.name, lastNumber_);
  const std::string key = owner.ns + "/" + name;
  changes_.note(&Snapshot::pods, key);
  return snapshot_.pods[key] = {.ns = owner.ns,
                                .name = name,
                                .uid = uid,
                                .createdAt = time_.wallNow(),
                                .labels = specs_.share(labels),
                                .controller = referenceTo(owner),
                                .spec = std::move(spec)};
}

void LargeCluster::addNodes(const std::string& poolId, int count, const Labels& labels) {
  newestPool_ = poolId;
  newNodes_ = count;
  for (int index = 0; index < count; ++index)
    after(joinTime / 2 + joinTime / 2 * index / count,
          [=, this] { addNode(nodeName(poolId, index), labels); });
}

void LargeCluster::removeNodes(const std::string& poolId, int count) {
  after(stopTime, [=, this] {
    for (int index = 0; index < count; ++index) snapshot_.nodes.erase(nodeName(poolId, index));
    std::erase_if(snapshot_.pods,
                  [&](const auto& entry) { return !snapshot_.nodes.contains(entry.second.node); });
    changes_ = {.everything = true};
  });
}

void LargeCluster::setReady(size_t replacement, bool ready) {
  setReady(snapshot_.pods.at(replacements_.at(replacement)), ready);
}

void LargeCluster::setReady(Pod& pod, bool ready) {
  pod.phase = PodPhase::running;
  pod.ready = ready;
  pod.readySince = time_.wallNow();
  changes_.note(&Snapshot::pods, pod.key());
  countHealthy(pod, ready ? 1 : -1);
  list(pod, ready);
}

// An unready pod is left out, which makes no difference to the provider while a peer is listed.
void LargeCluster::list(const Pod& pod, bool ready) {
  if (!snapshot_.services.contains(appOf(pod))) return;
  const std::string key = appOf(pod) + "/slice";
  auto& uids = snapshot_.slices[key].ready;
  std::erase(uids, pod.uid);
  if (ready) uids.insert(std::ranges::upper_bound(uids, pod.uid), pod.uid);
  changes_.note(&Snapshot::slices, key);
}

void LargeCluster::countHealthy(const Pod& pod, int change) {
  if (pod.controller) {
    changes_.note(&Snapshot::controllers, pod.controller->uid);
    if (const auto& owner = snapshot_.controllers.at(pod.controller->uid).owner)
      changes_.note(&Snapshot::controllers, owner->uid);
  }
  const auto found = snapshot_.budgets.find(appOf(pod));
  if (found == snapshot_.budgets.end()) return;
  Budget& budget = found->second;
  budget.currentHealthy += change;
  budget.disruptionsAllowed = std::max(0, budget.currentHealthy - budget.desiredHealthy);
  budget.resourceVersion = std::to_string(++lastNumber_);
  changes_.note(&Snapshot::budgets, found->first);
}

// The ReplicaSet lets go of the pod, and the new nodes take the replacements in turn.
void LargeCluster::replace(const std::string& key) {
  Pod& old = snapshot_.pods.at(key);
  const Controller& replicaSet = snapshot_.controllers.at(old.controller.value_or(OwnerReference{}).uid);
  old.controller.reset();
  changes_.note(&Snapshot::pods, key);
  Labels labels = old.labels;
  labels[keys::templateHash] = "5d8f7c9b6d";
  const std::string fresh = addPod(replicaSet, labels, old.spec).key();
  const std::string node = nodeName(newestPool_, scheduled_++ % newNodes_);
  after(controllerLag, [=, this] {
    snapshot_.pods.at(fresh).node = node;
    changes_.note(&Snapshot::pods, fresh);
    if (!replacementsTurnReady) return replacements_.push_back(fresh);
    after(startTime, [=, this] { setReady(snapshot_.pods.at(fresh), true); });
  });
}

void LargeCluster::after(Duration delay, std::function<void()> task) {
  tasks_.emplace(time_.now() + delay, std::move(task));
}

void LargeCluster::runDueTasks() {
  while (!tasks_.empty() && tasks_.begin()->first <= time_.now()) tasks_.extract(tasks_.begin()).mapped()();
}

Result<> LargeCluster::load(Scope /*scope*/) {
  const ModelTime::InModel inModel(time_);
  changes_ = {.everything = true};
  runDueTasks();
  return {};
}

Result<> LargeCluster::awaitChange(Duration patience) {
  const ModelTime::InModel inModel(time_);
  if (beforeWait) beforeWait();
  if (tasks_.empty() && whenIdle) {
    whenIdle();
    patience = 0s;
  }
  const Duration untilNext = tasks_.empty() ? patience : tasks_.begin()->first - time_.now();
  time_.sleep(std::max<Duration>(1ms, std::min(patience, untilNext)));
  runDueTasks();
  return {};
}

Result<> LargeCluster::patchNode(const NodePatch& patch) {
  const ModelTime::InModel inModel(time_);
  edit(snapshot_.nodes.at(patch.name), patch);
  changes_.note(&Snapshot::nodes, patch.name);
  return {};
}

Result<> LargeCluster::patchPod(const PodPatch& patch, const Look& /*look*/) {
  const ModelTime::InModel inModel(time_);
  const std::string key = patch.pod.key();
  Pod& pod = snapshot_.pods.at(key);
  Labels labels = pod.labels;
  edit(labels, patch.labels);
  pod.labels = specs_.share(std::move(labels));
  edit(pod.annotations, patch.annotations);
  changes_.note(&Snapshot::pods, key);
  if (patch.addOwner) after(controllerLag, [=, this] { replace(key); });
  return {};
}

Result<> LargeCluster::patchReadiness(const ReadinessPatch& patch, const Look& /*look*/) {
  const ModelTime::InModel inModel(time_);
  Pod& pod = snapshot_.pods.at(patch.pod.key());
  pod.withdrawn = !patch.ready;
  setReady(pod, patch.ready);
  return {};
}

Result<EvictionAnswer> LargeCluster::dryRunEviction(const PodName& name) {
  const ModelTime::InModel inModel(time_);
  const Pod& pod = snapshot_.pods.at(name.key());
  const Budget* budget = lookUp(snapshot_.budgets, appOf(pod));
  const bool refused = pod.ready && budget != nullptr && budget->disruptionsAllowed == 0;
  return EvictionAnswer{refused ? EvictionAnswer::Kind::budget : EvictionAnswer::Kind::started};
}

Result<EvictionAnswer> LargeCluster::evict(const PodName& name, const std::string& /*atVersion*/,
                                           const Look& /*look*/) {
  const ModelTime::InModel inModel(time_);
  const std::string key = name.key();
  Pod& pod = snapshot_.pods.at(key);
  if (pod.controller) return fail(ErrorKind::invalid, "{} was evicted with no surge", key);
  if (pod.ready) return fail(ErrorKind::invalid, "{} was evicted while in its Service", key);
  pod.deletedAt = time_.wallNow() + pod.spec->gracePeriod;
  changes_.note(&Snapshot::pods, key);
  after(stopTime, [=, this] {
    snapshot_.pods.erase(key);
    changes_.note(&Snapshot::pods, key);
  });
  return EvictionAnswer{};
}

void LargeCluster::writeSideBySide(size_t count, size_t mostAtOnce, const std::function<bool(size_t)>& task) {
  for (size_t index = 0; index < count; ++index) {
    if (index % mostAtOnce == 0) time_.sleep(writeTime);
    if (!task(index)) return;
  }
}

Result<Table<Lease>> LargeCluster::nodeLeases() {
  const ModelTime::InModel inModel(time_);
  Table<Lease> leases;
  const WallTime lastHeartbeat = time_.wallNow() - time_.elapsed() % 10s;
  for (const auto& [name, node] : snapshot_.nodes)
    leases[name] = {.duration = 40s, .renewedAt = lastHeartbeat};
  return leases;
}

Result<Lease> LargeCluster::writeLease(const Lease& lease) {
  Lease& stored = lease_.emplace(lease);
  stored.resourceVersion = std::to_string(++lastNumber_);
  snapshot_.leases[stored.name] = stored;
  return stored;
}

}  // namespace snp::scale
