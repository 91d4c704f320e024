#include "simulator/story.h"

#include <algorithm>

#include "simulator/control_plane.h"

namespace snp::sim {

Story::Story(uint64_t seed, bool tracing)
    : sim_(seed), world_(sim_.world), dice_(world_.dice), slowApi_(seed % 10 == 3) {
  world_.tracing |= tracing;
}

Story&& Story::withFixedTemplates() && {
  fixedTemplates_ = true;
  return std::move(*this);
}

std::vector<std::string> Story::play() && {
  chooseSetting();
  if (create()) {
    populate();
    if (twoLineages_) {
      changeTwoPoolsAtOnce();
    } else if (dice_.chance(30)) {
      meetHazard();
    } else {
      change();
    }
  }
  return sim_.witness.complaints();
}

std::vector<std::string> Story::writes(bool tellsWhatChanged) && {
  std::vector<std::string> writes;
  world_.writes = &writes;
  world_.tellsWhatChanged = tellsWhatChanged;
  std::move(*this).play();
  return writes;
}

bool Story::expect(const Result<>& result, const char* what) {
  if (!result) sim_.witness.object(fmt::format("{} failed: {}", what, result.error().message));
  return result.has_value();
}

// Users and autoscalers go on working meanwhile.
void Story::letClusterLive() {
  for (auto& entry : world_.apps) {
    App& app = entry.second;
    if (!app.name.starts_with("app") || app.broken || !dice_.chance(20)) continue;
    // A scale-down could leave only the unready pods, and a run rightly waits for those.
    if (std::ranges::any_of(world_.podsOf(app),
                            [&](const Pod* pod) { return world_.failsOnlyItsProbe(*pod); }))
      continue;
    const bool editable = app.kind == AppKind::deployment && !app.recreate && app.maxSurge.value > 0;
    const int growth = editable && dice_.chance(50) ? 0 : app.replicas > 2 ? -1 : 1;
    if (!app.spec.antiAffinity.empty() || !app.spec.spread.empty()) continue;
    world_.after(dice_.upTo(30s), [this, &app, growth] {
      app.replicas += growth;
      app.revision += growth == 0 ? 1 : 0;
      publishChange(world_, app);
    });
  }
}

// The run finds members that are unready, though they run.
void Story::failProbes() {
  for (const auto& [name, app] : world_.apps) {
    // A budget would refuse their eviction, and an ordered StatefulSet would not start a later one again.
    const bool isUnguarded = !app.minAvailable && !app.maxUnavailable && !app.ordered;
    if (app.kind != AppKind::statefulSet || app.broken || !isUnguarded || !dice_.chance(50)) continue;
    for (const Pod* pod : world_.podsOf(app)) {
      if (dice_.chance(70)) world_.probeFailsUntil[pod->uid] = world_.now + dice_.upTo(2min);
    }
    // Kubernetes shows the end of a long lapse as a slow start, which the preview refuses.
    sim_.settings.readyTimeout = 6min;
    sim_.settings.timeout = 20min;
    world_.advance(tick);
  }
}

void Story::change() {
  if (dice_.chance(5)) return destroy();
  if (dice_.chance(20)) return changeToBadMachines();
  const PoolSpec wanted = changed("large");
  failProbes();
  letClusterLive();
  if (sim_.up(wanted, mishaps())) return finishWith(wanted);
  world_.advance(dice_.upTo(dice_.oneOf<Duration>({1s, 20s})));
  const int sequel = dice_.between(0, 9);
  if (sequel == 0) return destroy();
  if (sequel == 1) std::ignore = sim_.undo(mishaps());
  // No old machine has gone yet, so the old config needs no new one.
  const bool undoes = sequel <= 3 && wanted.size == old_.size && !wanted.version && firstMachinesRemain() &&
                      sim_.witness.poolsInDoubt.empty();
  const PoolSpec next = sequel <= 3 ? old_ : sequel <= 5 ? changed("medium") : wanted;
  if (dice_.chance(40)) std::ignore = sim_.up(next, mishaps());
  finishWith(next);
  if (undoes && !firstMachinesRemain()) sim_.witness.object("the old config replaced old machines");
}

void Story::changeToBadMachines() {
  // With no surge, an old machine has to go before any new one can be tried.
  if (sim_.settings.maxSurge.value == 0) sim_.settings.maxSurge = {1};
  sim_.settings.maxUnavailable = {0};
  const PoolSpec bad = poolOf(
      old_.size, dice_.oneOf({flaw::neverJoins, flaw::neverReady, flaw::podsNeverStart, flaw::podsCrash}));
  const bool interrupted = dice_.chance(50);
  const auto result = sim_.up(bad, interrupted ? mishaps() : calm());
  // Machines that failed no workload, as when all were broken or went elsewhere, pass for good ones.
  if (result || !firstMachinesRemain()) return;
  if (!interrupted && result.error().kind == ErrorKind::unhealthy && !sim_.settings.pauseOnFailure) {
    return sim_.expectConverged(old_);
  }
  if (dice_.chance(50) && (sim_.up(bad, calm()) || !firstMachinesRemain())) return;
  finishWith(old_);
}

bool Story::firstMachinesRemain() const {
  return std::ranges::all_of(firstMachines_,
                             [&](const std::string& id) { return world_.vms.at(id).running(); });
}

Result<> Story::upCalmly(const PoolSpec& spec) {
  const auto result = sim_.up(spec, calm());
  // Controllers that lag can use up all the time that a kubelet leaves a withdrawn pod.
  const bool lagWasTooLong =
      !result && lagging_ && result.error().message.find("keeps being put back") != std::string::npos;
  return lagWasTooLong ? sim_.up(spec) : result;
}

void Story::finishWith(const PoolSpec& spec) {
  auto result = upCalmly(spec);
  while (!result && (followAdviceOnDeadMachines(result.error()) || followAdviceOnBudgets(result.error())))
    result = upCalmly(spec);
  if (expect(result, "the last run")) sim_.expectConverged(spec);
}

// A budget lets no unready pod go if it wants no healthy one, or has too few. A run must stop there and say
// what to do, and doing that must help. Returns whether a pod on a bad machine was held in this way.
bool Story::followAdviceOnBudgets(const Error& error) {
  if (error.message.find("unhealthyPodEvictionPolicy: AlwaysAllow") == std::string::npos) return false;
  const auto stranded = [&](const Pod* pod) {
    const Vm* vm = lookUp(world_.vms, pod->node);
    return !pod->ready && vm != nullptr && (vm->is(flaw::podsNeverStart) || vm->diedAt);
  };
  const auto keepsCrashing = [&](const Pod* pod) {
    const Vm* vm = lookUp(world_.vms, pod->node);
    return vm != nullptr && vm->is(flaw::podsCrash);
  };
  bool held = false;
  for (auto& [key, budget] : world_.api.budgets) {
    const auto pods = world_.podsOf(world_.apps.at(budget.name));
    const bool neverAllows = budget.desiredHealthy == 0 || sim_.witness.anyMachineDied();
    const bool holdsStranded =
        neverAllows && budget.disruptionsAllowed == 0 && std::ranges::any_of(pods, stranded);
    const auto sound = std::ssize(pods) - std::ranges::count_if(pods, keepsCrashing);
    if (budget.alwaysEvictsUnready || (!holdsStranded && sound >= budget.desiredHealthy)) continue;
    world_.trace("USER lets budget {} evict unready pods", key);
    budget.alwaysEvictsUnready = held = true;
    world_.publishBudget(key);
  }
  return held;
}

bool Story::followAdviceOnDeadMachines(const Error& error) {
  for (auto& [id, vm] : world_.vms) {
    if (!vm.diedAt || vm.removedAt || error.message.find("kubectl delete node " + id) == std::string::npos)
      continue;
    sim_.removeMachine(id);
    world_.advance(6s);
    return true;
  }
  return false;
}

void Story::destroy() {
  if (bound_) {
    if (sim_.destroy()) sim_.witness.object("a pool was destroyed under its balancer");
    return;
  }
  if (dice_.chance(50)) std::ignore = sim_.destroy(mishaps());
  if (expect(sim_.destroy(calm()), "the destroy")) sim_.expectDestroyed();
}

}  // namespace snp::sim
