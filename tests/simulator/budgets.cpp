#include <algorithm>

#include "simulator/control_plane.h"

namespace snp::sim {

void runBudgets(World& world) {
  for (auto& [key, budget] : world.api.budgets) {
    const App& app = world.apps.at(budget.name);
    const auto pods = world.podsOf(app);
    const auto healthy = static_cast<int>(std::ranges::count_if(pods, &Pod::serving));
    // A pod with no controller counts as healthy, but only controllers tell how many are expected.
    const bool owned = std::ranges::any_of(pods, [](const Pod* pod) { return pod->controller.has_value(); });
    const bool absolute = budget.minAvailable && !budget.minAvailable->percent;
    const int expected = absolute ? static_cast<int>(pods.size()) : owned ? app.replicas : 0;
    const int desired = budget.minAvailable
                            ? budget.minAvailable->roundedUp(expected)
                            : std::max(0, expected - budget.maxUnavailable->roundedUp(expected));
    const std::tuple status(healthy, desired, expected == 0 ? 0 : std::max(0, healthy - desired));
    auto stored = std::tie(budget.currentHealthy, budget.desiredHealthy, budget.disruptionsAllowed);
    if (stored == status) continue;
    stored = status;
    world.publishBudget(key);
  }
}

EvictionAnswer admitEviction(World& world, const PodName& name, const std::string& atVersion, bool dryRun) {
  const auto found = world.api.pods.find(name.key());
  if (found == world.api.pods.end() || found->second.uid != name.uid) return {EvictionAnswer::Kind::gone};
  Pod& pod = found->second;
  if (world.now < world.evictionsRefusedUntil) return {EvictionAnswer::Kind::later, "a webhook says no"};
  const auto guard = world.api.budgets.find("shop/" + valueOf(pod.labels, "app"));
  if (guard != world.api.budgets.end() && pod.phase == PodPhase::running && !pod.terminating()) {
    Budget& budget = guard->second;
    const bool met = budget.currentHealthy >= budget.desiredHealthy && budget.desiredHealthy > 0;
    if (pod.ready || !(met || budget.alwaysEvictsUnready)) {
      if (budget.disruptionsAllowed == 0) return {EvictionAnswer::Kind::budget, "the budget allows none"};
      if (dryRun) return {};
      --budget.disruptionsAllowed;
      world.publishBudget(guard->first);
    }
  }
  if (dryRun) return {};
  // The server compares versions only after it has charged the budget.
  if (!atVersion.empty() && atVersion != pod.resourceVersion && !pod.terminating())
    return {EvictionAnswer::Kind::changed};
  world.beginToStop(pod);
  return {};
}

}  // namespace snp::sim
