#include "simulator/world.h"

#include <algorithm>

#include "model/withdrawal.h"
#include "simulator/control_plane.h"

namespace snp::sim {
namespace {

template <class T>
void publish(World& world, Watch watch, Table<T> Snapshot::*table, const std::string& key) {
  ++world.version;
  std::optional<T> state;
  if (const auto found = (world.api.*table).find(key); found != (world.api.*table).end()) {
    if constexpr (requires { found->second.resourceVersion; }) {
      found->second.resourceVersion = std::to_string(world.version);
    }
    state = found->second;
    if constexpr (std::is_same_v<T, Pod>) applyWithdrawalNote(*state);
  }
  auto apply = [table, key, state = std::move(state)](Snapshot& cache, Changes& changes) {
    changes.note(table, key);
    if (state) {
      (cache.*table)[key] = *state;
    } else {
      (cache.*table).erase(key);
    }
  };
  world.events.at(static_cast<size_t>(watch)).push_back({world.now, world.version, key, std::move(apply)});
}

}  // namespace

void World::advance(Duration duration) {
  const Duration end = now + duration;
  // A task may itself let time pass, even beyond `end`.
  while (now < end) {
    const Duration nextTick = (now / tick + 1) * tick;
    now = std::min({end, nextTick, agenda.empty() ? end : std::max(now, agenda.begin()->first)});
    if (now == nextTick && !serverIsDown()) {
      runMachines(*this);
      if (workloadControllers.runsAt(now)) runControllers(*this);
      runScheduler(*this);
      runKubelets(*this);
      if (budgetController.runsAt(now)) runBudgets(*this);
      runProxies(*this);
      if (endpointController.runsAt(now)) runEndpoints(*this);
    }
    while (!agenda.empty() && agenda.begin()->first <= now) agenda.extract(agenda.begin()).mapped()();
  }
}

void World::publishNode(const std::string& name) {
  publish(*this, Watch::nodes, &Snapshot::nodes, name);
}
void World::publishPod(const std::string& key) {
  publish(*this, Watch::pods, &Snapshot::pods, key);
}
void World::publishLease(const std::string& name) {
  publish(*this, Watch::leases, &Snapshot::leases, name);
}
void World::publishBudget(const std::string& key) {
  publish(*this, Watch::budgets, &Snapshot::budgets, key);
}

void World::publishController(const std::string& uid) {
  publish(*this, Watch::controllers, &Snapshot::controllers, uid);
}

void World::publishAttachment(const std::string& name) {
  publish(*this, Watch::attachments, &Snapshot::attachments, name);
}

void World::publishSlice(const std::string& key) {
  publish(*this, Watch::slices, &Snapshot::slices, key);
}

void World::beginToStop(Pod& pod) {
  if (pod.terminating()) return;
  trace("  {} on {} begins to stop", pod.name, pod.node);
  if (beforePodStops) beforePodStops(pod);
  pod.deletedAt = wallNow() + pod.spec->gracePeriod;
  publishPod(pod.key());
}

void World::erasePod(const std::string& key) {
  trace("  {} is gone", key);
  api.pods.erase(key);
  publishPod(key);
}

void World::announce(const std::string& news) {
  const auto due = std::ranges::find_if(
      onNews, [&](const auto& hook) { return news.find(hook.first) != std::string::npos; });
  if (due == onNews.end()) return;
  const auto task = std::move(due->second);
  onNews.erase(due);
  task();
}

std::vector<Pod*> World::podsOf(const App& app) {
  std::vector<Pod*> pods;
  const std::string prefix = "shop/" + app.name + "-";
  for (auto entry = api.pods.lower_bound(prefix); entry != api.pods.end() && entry->first.starts_with(prefix);
       ++entry) {
    pods.push_back(&entry->second);
  }
  return pods;
}

std::vector<const Vm*> World::vmsOf(const std::string& poolId) const {
  std::vector<const Vm*> found;
  for (const auto& [id, vm] : vms) {
    if (vm.poolId == poolId && !vm.removedAt) found.push_back(&vm);
  }
  return found;
}

}  // namespace snp::sim
