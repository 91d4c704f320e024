#include "simulator/model_cluster.h"

#include <algorithm>
#include <numeric>

#include "model/keys.h"
#include "model/withdrawal.h"
#include "patching.h"
#include "simulator/control_plane.h"

namespace snp::sim {
namespace {

constexpr const char* fixedStatus = "a policy refuses to change the status";
constexpr const char* fixedLabels = "a policy refuses to change the pod";

std::string textOf(const LabelEdits& edits) {
  std::string text;
  for (const auto& [key, value] : edits) text += " " + key + (value ? "=" + *value : "-");
  return text;
}

template <class T>
std::optional<T> copyOf(const Table<T>& table, const std::string& key) {
  const T* found = lookUp(table, key);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

template <class T>
Result<> checkVersion(const Table<T>& table, const T& object) {
  const T* stored = lookUp(table, object.name);
  if ((stored != nullptr ? stored->resourceVersion : "") == object.resourceVersion) return {};
  return fail(ErrorKind::conflict, "{} has changed", object.name);
}

}  // namespace

ModelCluster::ModelCluster(Process& process, World& world) : process_(process), world_(world) {
  for (auto& stream : streams_) stream.lag = world_.dice.upTo(process.mishaps.watchLag);
}

Result<> ModelCluster::load(Scope scope) {
  SNP_TRY(read(50ms));
  if (scope == Scope::everything) {
    cache_ = world_.api;
    process_.noteList();
  }
  for (auto& [key, pod] : cache_.pods) applyWithdrawalNote(pod);
  changes_.everything = true;
  cache_.nodes = world_.api.nodes;
  cache_.leases = world_.api.leases;
  const size_t loaded = scope == Scope::everything ? watchCount : static_cast<size_t>(Watch::pods);
  for (size_t watch = 0; watch < loaded; ++watch) streams_.at(watch).next = world_.events.at(watch).size();
  if (scope == Scope::everything && world_.now < world_.listsHangUntil)
    process_.sleep(world_.listsHangUntil - world_.now);
  process_.hang();
  return {};
}

Changes ModelCluster::takeChanges() {
  changes_.everything |= !world_.tellsWhatChanged;
  return std::exchange(changes_, {});
}

Result<> ModelCluster::follow() {
  following_ = true;
  return read();
}

bool ModelCluster::watchesAreDown() const {
  return world_.serverDownUntil > 0s && world_.now < world_.serverDownUntil + 1s;
}

void ModelCluster::awaitServer() {
  while (world_.serverIsDown() && !process_.killed()) process_.sleep(1s);
  noteOutage();
}

Result<> ModelCluster::read(Duration latency) {
  awaitServer();
  return process_.read(latency);
}

Result<> ModelCluster::change(const std::string& what, const Look& look,
                              const std::function<Result<>()>& apply) {
  awaitServer();
  if (const auto allowed = process_.context().writeGuard->confirm(); !allowed)
    return fail(ErrorKind::blocked, "did not write, since {}", allowed.error().message);
  const bool wasSentWithLast =
      process_.delayIsShared && batchWasFreshAt_ > world_.now - process_.mishaps.changeDelay - 100ms;
  if (!wasSentWithLast && !look.isFresh()) return fail(Error{ErrorKind::stale, ""});
  batchWasFreshAt_ = batchWasFreshAt_.value_or(world_.now);
  bool metOutage = false;
  auto written = process_.change(what, [&]() -> Result<> {
    metOutage = world_.serverIsDown();
    return metOutage ? askOnce() : apply();
  });
  return metOutage && !process_.killed() ? change(what, look, apply) : written;
}

std::optional<ServerOutage> ModelCluster::lastOutage() const {
  return lastOutage_;
}

// Taking a Lease is tried again. A renewal is not, since the heartbeat makes it while time passes.
Result<> ModelCluster::reachLease() {
  if (process_.leases.empty()) awaitServer();
  return askOnce();
}

Result<> ModelCluster::askOnce() const {
  return world_.serverIsDown() ? fail(ErrorKind::unavailable, "the connection was refused") : Result<>();
}

void ModelCluster::noteOutage() {
  if (world_.serverIsDown() || world_.serverDownUntil <= outagesKnownUntil_) return;
  outagesKnownUntil_ = world_.serverDownUntil;
  const Instant origin = process_.now() - world_.now;
  lastOutage_ = {origin + world_.serverDownSince, origin + world_.serverDownUntil};
}

bool ModelCluster::deliver() {
  noteOutage();
  if (!following_ || inOutage() || watchesAreDown()) return false;
  bool any = false;
  for (size_t watch = 0; watch < watchCount; ++watch) {
    auto& [next, lag, readAt] = streams_.at(watch);
    const auto& events = world_.events.at(watch);
    for (; next && *next < events.size() && events[*next].at + lag <= world_.now; ++*next) {
      const WatchEvent& event = events[*next];
      const int64_t* known = lookUp(readAt, event.key);
      if (known == nullptr || *known < event.version) event.apply(cache_, changes_);
      any = true;
    }
  }
  return any;
}

Result<> ModelCluster::awaitChange(Duration patience) {
  const Instant end = process_.now() + patience;
  process_.sleep(1ms);
  while (!deliver() && process_.now() < end) {
    process_.sleep(std::min(end - process_.now(), tick - world_.now % tick));
  }
  return process_.killed() ? process_.read() : Result<>();
}

template <class T>
void ModelCluster::reread(Watch watch, Table<T> Snapshot::*table, const std::string& key) {
  changes_.note(table, key);
  (cache_.*table).erase(key);
  if (const T* present = lookUp(world_.api.*table, key)) {
    (cache_.*table)[key] = *present;
    if constexpr (std::is_same_v<T, Pod>) applyWithdrawalNote(cache_.pods[key]);
  }
  stream(watch).readAt[key] = world_.version;
}

Pod* ModelCluster::findPod(const PodName& name) {
  const auto found = world_.api.pods.find(name.key());
  return found != world_.api.pods.end() && found->second.uid == name.uid ? &found->second : nullptr;
}

Result<> ModelCluster::patchNode(const NodePatch& patch) {
  auto written = change("node " + patch.name + textOf(patch.labels) + textOf(patch.annotations),
                        Look::ofAnyAge(), [&]() -> Result<> {
                          const auto found = world_.api.nodes.find(patch.name);
                          if (found == world_.api.nodes.end())
                            return fail(ErrorKind::notFound, "no such node");
                          Node& node = found->second;
                          if (node.resourceVersion != patch.resourceVersion)
                            return fail(ErrorKind::conflict, "it has changed");
                          edit(node, patch);
                          world_.publishNode(patch.name);
                          return {};
                        });
  if (!failedWith(written, ErrorKind::unavailable)) reread(Watch::nodes, &Snapshot::nodes, patch.name);
  return written;
}

Result<> ModelCluster::patchPod(const PodPatch& patch, const Look& look) {
  auto written = change("pod " + patch.pod.name + textOf(patch.labels), look, [&]() -> Result<> {
    Pod* pod = findPod(patch.pod);
    if (pod == nullptr) return fail(ErrorKind::notFound, "no such pod");
    if (hasTrait(patch.pod, &App::labelsAreFixed)) return fail(ErrorKind::invalid, fixedLabels);
    const bool wasAttached = pod->labels.contains(keys::templateHash);
    if (const auto served = patch.labels.find(servedLabel); served != patch.labels.end())
      setWithdrawn(*pod, !served->second);
    edit(pod->labels.edit(), patch.labels);
    edit(pod->annotations, patch.annotations);
    if (wasAttached && !pod->labels.contains(keys::templateHash)) process_.witness.afterDetaching(*pod);
    if (!wasAttached && pod->labels.contains(keys::templateHash)) process_.witness.afterReattaching(*pod);
    world_.publishPod(pod->key());
    return {};
  });
  if (!failedWith(written, ErrorKind::unavailable) && !failedWith(written, ErrorKind::stale))
    reread(Watch::pods, &Snapshot::pods, patch.pod.key());
  return written;
}

void ModelCluster::setWithdrawn(const Pod& pod, bool withdrawn) {
  if (withdrawn) {
    process_.witness.beforeWithdrawing(pod);
    world_.withdrawnAt[pod.uid] = world_.now;
  } else {
    world_.withdrawnAt.erase(pod.uid);
  }
}

Result<> ModelCluster::patchReadiness(const ReadinessPatch& patch, const Look& look) {
  auto written = change((patch.ready ? "restore " : "withdraw ") + patch.pod.name, look, [&]() -> Result<> {
    if (world_.statusIsFixed) return fail(ErrorKind::denied, fixedStatus);
    Pod* pod = findPod(patch.pod);
    if (pod == nullptr) return fail(ErrorKind::notFound, "no such pod");
    if (pod->resourceVersion != patch.resourceVersion) return fail(ErrorKind::conflict, "it has changed");
    if (patch.ready && !pod->withdrawn)
      process_.witness.object(pod->name + " was made Ready against its kubelet");
    setWithdrawn(*pod, !patch.ready);
    pod->ready = patch.ready;
    pod->withdrawn = !patch.ready;
    world_.publishPod(pod->key());
    return {};
  });
  if (!failedWith(written, ErrorKind::unavailable) && !failedWith(written, ErrorKind::stale))
    reread(Watch::pods, &Snapshot::pods, patch.pod.key());
  return written;
}

Result<EvictionAnswer> ModelCluster::dryRunEviction(const PodName& pod) {
  process_.sleep(std::max(world_.dryRunsHangUntil - world_.now, world_.dryRunTime));
  process_.hang();
  SNP_TRY(read(0s));
  EvictionAnswer answer = admitEviction(world_, pod, "", true);
  if (answer.kind == EvictionAnswer::Kind::gone) reread(Watch::pods, &Snapshot::pods, pod.key());
  return answer;
}

Result<EvictionAnswer> ModelCluster::evict(const PodName& pod, const std::string& atVersion,
                                           const Look& look) {
  EvictionAnswer answer;
  SNP_TRY(change("evict " + pod.name, look, [&]() -> Result<> {
    process_.witness.evicting = true;
    answer = admitEviction(world_, pod, atVersion);
    process_.witness.evicting = false;
    return {};
  }));
  if (answer.kind != EvictionAnswer::Kind::budget) reread(Watch::pods, &Snapshot::pods, pod.key());
  return answer;
}

Result<> ModelCluster::deletePod(const PodName& pod, const Look& look) {
  SNP_TRY(change("delete " + pod.name, look, [&]() -> Result<> {
    Pod* found = findPod(pod);
    if (found == nullptr) return {};
    if (found->labels.contains(keys::placeholder)) {
      world_.erasePod(pod.key());
    } else {
      process_.witness.beforeDeleting(*found);
      world_.beginToStop(*found);
    }
    return {};
  }));
  reread(Watch::pods, &Snapshot::pods, pod.key());
  return {};
}

Result<> ModelCluster::createPlaceholder(const Placeholder& placeholder) {
  Pod pod{.ns = "kube-system", .name = placeholder.name, .uid = fmt::format("pod-{}", ++world_.lastId)};
  pod.labels = {{keys::placeholder, placeholder.lineage}};
  pod.node = placeholder.node;
  pod.spec = std::make_shared<const PodSpec>(
      PodSpec{.antiAffinity = {{placeholder.pods, {placeholder.podNamespace}, std::nullopt, keys::leaving}},
              .gracePeriod = 0s});
  SNP_TRY(change(fmt::format("placeholder on {} against {}", placeholder.node, placeholder.pods.text()),
                 Look::ofAnyAge(), [&] {
                   if (world_.api.pods.try_emplace(pod.key(), pod).second) world_.publishPod(pod.key());
                   return Result<>();
                 }));
  reread(Watch::pods, &Snapshot::pods, pod.key());
  return {};
}

DryRunAnswer ModelCluster::dryRun(const DryRun& write) {
  using enum DryRunAnswer::Kind;
  process_.hang();
  if (!askOnce() || !process_.read(0s)) return {noVerdict};
  if (const auto* eviction = std::get_if<Eviction>(&write)) {
    const EvictionAnswer answer = admitEviction(world_, eviction->pod, "", true);
    if (answer.kind == EvictionAnswer::Kind::budget) return {overBudget, answer.message};
    if (answer.kind == EvictionAnswer::Kind::later) return {refusedByWebhook, answer.message};
  }
  const auto* patch = std::get_if<PodPatch>(&write);
  if (patch != nullptr && hasTrait(patch->pod, &App::labelsAreFixed)) return {refused, fixedLabels};
  const auto* replacement = std::get_if<Replacement>(&write);
  if (replacement != nullptr && hasTrait(replacement->pod, &App::podsAreRefused))
    return {refused, "a policy refuses the pod"};
  if (std::holds_alternative<ReadinessPatch>(write) && world_.statusIsFixed) return {refused, fixedStatus};
  const Pod* pod = replacement != nullptr && replacement->checksConfig ? findPod(replacement->pod) : nullptr;
  if (pod != nullptr && world_.appOf(*pod)->secretDeletedAt)
    return {.kind = allowed, .missingConfig = {"Secret password"}};
  return {allowed};
}

bool ModelCluster::hasTrait(const PodName& name, bool App::*trait) {
  const Pod* pod = findPod(name);
  const App* app = pod != nullptr ? world_.appOf(*pod) : nullptr;
  return app != nullptr && app->*trait;
}

// Writes that overlap share one delay, and reach the server in any order.
void ModelCluster::writeSideBySide(size_t count, size_t mostAtOnce, const std::function<bool(size_t)>& task) {
  bool failed = false;
  for (size_t first = 0; first < count && !failed; first += mostAtOnce) {
    std::vector<size_t> onTheirWay(std::min(mostAtOnce, count - first));
    std::iota(onTheirWay.begin(), onTheirWay.end(), first);
    batchWasFreshAt_.reset();
    for (; !onTheirWay.empty(); process_.delayIsShared = true) {
      const auto next = onTheirWay.begin() + world_.dice.between(0, static_cast<int>(onTheirWay.size()) - 1);
      failed |= !task(*next);
      onTheirWay.erase(next);
    }
    process_.delayIsShared = false;
  }
}

Result<Table<Lease>> ModelCluster::nodeLeases() {
  SNP_TRY(read());
  return sim::nodeLeases(world_);
}

// Lease calls take no time, since the heartbeat makes them while time passes.
Result<std::optional<Lease>> ModelCluster::readLease(const std::string& name) {
  SNP_TRY(reachLease());
  SNP_TRY(process_.read(0s));
  return copyOf(world_.api.leases, name);
}

Result<Lease> ModelCluster::writeLease(const Lease& lease) {
  SNP_TRY(reachLease());
  const auto apply = [&]() -> Result<> {
    SNP_TRY(checkVersion(world_.api.leases, lease));
    world_.api.leases[lease.name] = lease;
    process_.leases[lease.name] = lease.holder;
    if (lease.holder.empty()) process_.leases.erase(lease.name);
    world_.publishLease(lease.name);
    return {};
  };
  SNP_TRY(process_.write(lease.holder == valueOf(process_.leases, lease.name) ? "" : "the Lease", apply, 0s));
  return world_.api.leases.at(lease.name);
}

Result<> ModelCluster::deleteLease(const Lease& lease) {
  SNP_TRY(askOnce());
  return process_.write("delete the Lease", [&]() -> Result<> {
    if (!world_.api.leases.contains(lease.name)) return {};
    SNP_TRY(checkVersion(world_.api.leases, lease));
    world_.api.leases.erase(lease.name);
    process_.leases.erase(lease.name);
    world_.publishLease(lease.name);
    return {};
  });
}

Result<std::vector<Document>> ModelCluster::listDocuments() {
  SNP_TRY(read());
  std::vector<Document> documents;
  for (const auto& [name, document] : world_.documents) documents.push_back(document);
  return documents;
}

Result<std::optional<Document>> ModelCluster::readDocument(const std::string& name) {
  SNP_TRY(read());
  return copyOf(world_.documents, name);
}

Result<Document> ModelCluster::writeDocument(const Document& document) {
  awaitServer();
  Document stored;
  SNP_TRY(process_.guardedWrite("the record", [&]() -> Result<> {
    SNP_TRY(checkVersion(world_.documents, document));
    stored =
        world_.documents[document.name] = {document.name, std::to_string(++world_.version), document.data};
    return {};
  }));
  return stored;
}

Result<> ModelCluster::deleteDocument(const std::string& name) {
  awaitServer();
  return process_.guardedWrite("delete the record", [&] {
    world_.documents.erase(name);
    return Result<>();
  });
}

}  // namespace snp::sim
