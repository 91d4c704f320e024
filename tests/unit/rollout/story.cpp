#include "story.h"

#include <algorithm>

#include "control_plane.h"
#include "simulation.h"

namespace snp::sim {
namespace {

constexpr const char* hostname = "kubernetes.io/hostname";

class Story {
 public:
  Story(uint64_t seed, bool tracing)
      : sim_(seed), world_(sim_.world), dice_(world_.dice), slowApi_(seed % 10 == 3) {
    world_.tracing = tracing;
  }

  std::vector<std::string> play() && {
    chooseSetting();
    if (create()) {
      populate();
      change();
    }
    return sim_.witness.complaints();
  }

 private:
  void chooseSetting() {
    RolloutSettings& settings = sim_.settings;
    sim_.cloud.flexible = dice_.chance(80);
    bound_ = sim_.cloud.flexible && dice_.chance(25);
    if (sim_.cloud.flexible && dice_.chance(30)) settings.strategy = Strategy::rolling;
    settings.maxSurge = dice_.oneOf<Amount>({{1}, {1}, {2}, {50, true}, {0}});
    settings.maxUnavailable = {dice_.chance(15) ? 1 : 0};
    settings.settle = dice_.oneOf<Duration>({1s, 2s});
    settings.pauseOnFailure = dice_.chance(15);
    old_ = poolOf(dice_.between(3, 4), "small");
    cordons_ = dice_.chance(20);
    foreignNodes_ = dice_.chance(25) ? 2 : 0;
  }

  Mishaps mishaps() {
    Mishaps mishaps = calm();
    mishaps.end =
        dice_.oneOf({Mishaps::End::none, Mishaps::End::kill, Mishaps::End::kill, Mishaps::End::cancel});
    if (dice_.chance(70)) {
      mishaps.endAfterWrites = dice_.between(1, dice_.oneOf({10, 30, 60}));
    } else {
      mishaps.endAfter = dice_.upTo(1min);
    }
    if (dice_.chance(25)) mishaps.failuresPerThousand = dice_.oneOf({3, 15});
    return mishaps;
  }

  // Nothing that gives a run a reason to fail.
  Mishaps calm() {
    Mishaps mishaps{.watchLag = dice_.oneOf<Duration>({0ms, 300ms, 900ms})};
    if (slowApi_) mishaps.changeDelay = 600ms;
    if (dice_.chance(15)) {
      mishaps.outageAfter = dice_.upTo(40s);
      mishaps.outage = dice_.upTo(12s);
    }
    return mishaps;
  }

  bool expect(const Result<>& result, const char* what) {
    if (!result) sim_.witness.object(fmt::format("{} failed: {}", what, result.error().message));
    return result.has_value();
  }

  bool create() {
    if (dice_.chance(15)) {
      Mishaps early = mishaps();
      early.endAfterWrites = dice_.between(1, 10);
      // The engine cannot store a Create that is killed after its last write; the design admits that leak.
      if (!sim_.up(old_, early) && !world_.pools.empty() &&
          world_.pools.front().marks.stage == Stage::finished) {
        return false;
      }
    }
    if (!expect(sim_.up(old_), "the create")) return false;
    sim_.expectConverged(old_);
    return true;
  }

  App ordinaryApp(const std::string& name) {
    App app{name, dice_.chance(70) ? AppKind::deployment : AppKind::statefulSet, dice_.between(1, 3)};
    app.startTime = dice_.oneOf<Duration>({1s, 2s, 3s, 3s, 22s});
    app.stopTime = dice_.oneOf<Duration>({0s, 1s, 3s});
    app.broken = dice_.chance(8);
    app.spec.requests = {{"cpu", 100}};
    if (app.kind == AppKind::deployment) {
      app.replicas += dice_.chance(20) ? 2 : 0;
      app.maxSurge = dice_.oneOf<Amount>({{1}, {25, true}, {25, true}, {2}, {100, true}, {0}});
      app.recreate = dice_.chance(10);
    } else {
      app.ordered = dice_.chance(50);
      app.hasVolume = dice_.chance(50);
    }
    if (dice_.chance(25)) {
      app.maxUnavailable = {1};
    } else if (dice_.chance(25) && app.replicas > 1 && !app.broken) {
      app.minAvailable = dice_.oneOf<Amount>({{1}, {50, true}});
    }
    // A budget that a broken pod has spent blocks a rollout, and rightly so.
    if (app.broken && app.kind == AppKind::statefulSet) app.maxUnavailable.reset();
    constrain(app);
    return app;
  }

  // Only so far that every pod always has a node to go to.
  void constrain(App& app) {
    const Selector peers = Selector::of({{"app", app.name}});
    const int constraint = dice_.between(0, 9);
    if (constraint == 0) app.spec.tolerations = {{"", true}};
    if (constraint == 1 && !cordons_) app.spec.spread = {{peers, {}, hostname}};
    if (constraint == 2 && !cordons_ && app.replicas == 2) {
      app.spec.antiAffinity = {{peers, {}, std::nullopt, hostname}};
      repels_ = true;
    }
  }

  void populate() {
    for (const Vm* vm : world_.vmsOf(world_.pools.front().id)) firstMachines_.insert(vm->id);
    sim_.addForeignNodes(foreignNodes_);
    std::vector<App> apps;
    for (int count = dice_.between(1, 3); count > 0; --count) {
      apps.push_back(ordinaryApp(fmt::format("app{}", count)));
    }
    if (dice_.chance(40)) apps.push_back(daemon("agent"));
    if (dice_.chance(15)) apps.push_back({.name = "job", .kind = AppKind::job, .runTime = dice_.upTo(1min)});
    if (bound_) {
      App ingress =
          dice_.chance(50) ? daemon("ingress") : App{"ingress", AppKind::deployment, dice_.between(1, 2)};
      // The balancer reaches only its own pool.
      ingress.spec.nodeSelector = {{"safenodepool/pool", "workers"}};
      apps.push_back(ingress);
    }
    sim_.populate(apps);
    if (bound_) sim_.bindBalancer(dice_.chance(70));
    if (cordons_) sim_.witness.userCordons(sim_.anyNode());
  }

  PoolSpec changed(const char* type) {
    PoolSpec spec = old_;
    const int what = dice_.between(0, 9);
    if (what < 4) spec.machines.fields[typeField] = type;
    if (what == 4 || what == 5) spec.machines.labels["tier"] = type;
    if (what == 6) spec.triggersHash = type;
    if (what == 7) spec.version = world_.controlPlane = {1, 34, 0};
    if (what > 7 || dice_.chance(15))
      spec.size += dice_.chance(70) && (spec.size > 3 || !(repels_ || cordons_)) ? -1 : 1;
    largest_ = std::max({largest_, spec.size, old_.size});
    sim_.witness.mostMachines = largest_ + sim_.settings.maxSurge.roundedUp(largest_);
    return spec;
  }

  // Users and autoscalers go on working meanwhile.
  void letClusterLive() {
    for (auto& entry : world_.apps) {
      App& app = entry.second;
      if (!app.name.starts_with("app") || app.broken || !dice_.chance(20)) continue;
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

  void change() {
    if (dice_.chance(5)) return destroy();
    if (dice_.chance(20)) return changeToBadMachines();
    const PoolSpec wanted = changed("large");
    letClusterLive();
    if (sim_.up(wanted, mishaps())) return finishWith(wanted);
    world_.advance(dice_.upTo(dice_.oneOf<Duration>({1s, 20s})));
    const int sequel = dice_.between(0, 9);
    if (sequel == 0) return destroy();
    if (sequel == 1) std::ignore = sim_.undo(mishaps());
    // No old machine has gone yet, so the old config needs no new one.
    const bool undoes = sequel <= 3 && wanted.size == old_.size && !wanted.version && firstMachinesRemain();
    const PoolSpec next = sequel <= 3 ? old_ : sequel <= 5 ? changed("medium") : wanted;
    if (dice_.chance(40)) std::ignore = sim_.up(next, mishaps());
    finishWith(next);
    if (undoes && !firstMachinesRemain()) sim_.witness.object("the old config replaced old machines");
  }

  void changeToBadMachines() {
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

  bool firstMachinesRemain() const {
    return std::ranges::all_of(firstMachines_,
                               [&](const std::string& id) { return world_.vms.at(id).running(); });
  }

  void finishWith(const PoolSpec& spec) {
    auto result = sim_.up(spec, calm());
    if (!result && followAdviceOnBudgets(result.error())) result = sim_.up(spec, calm());
    if (expect(result, "the last run")) sim_.expectConverged(spec);
  }

  // A budget that wants no healthy pod never lets an unready one go. A run must stop there and say what to
  // do, and doing that must help. Returns whether a pod on a bad machine was held in this way.
  bool followAdviceOnBudgets(const Error& error) {
    if (error.message.find("unhealthyPodEvictionPolicy: AlwaysAllow") == std::string::npos) return false;
    const auto stranded = [&](const Pod* pod) {
      const Vm* vm = lookUp(world_.vms, pod->node);
      return !pod->ready && vm != nullptr && vm->is(flaw::podsNeverStart);
    };
    bool held = false;
    for (auto& [key, budget] : world_.api.budgets) {
      if (budget.alwaysEvictsUnready || budget.desiredHealthy > 0 || budget.disruptionsAllowed > 0 ||
          std::ranges::none_of(world_.podsOf(world_.apps.at(budget.name)), stranded)) {
        continue;
      }
      world_.trace("USER lets budget {} evict unready pods", key);
      budget.alwaysEvictsUnready = held = true;
      world_.publishBudget(key);
    }
    return held;
  }

  void destroy() {
    if (bound_) {
      if (sim_.destroy()) sim_.witness.object("a pool was destroyed under its balancer");
      return;
    }
    if (dice_.chance(50)) std::ignore = sim_.destroy(mishaps());
    if (expect(sim_.destroy(calm()), "the destroy")) sim_.expectDestroyed();
  }

  Simulation sim_;
  World& world_;
  Dice& dice_;
  bool slowApi_;
  PoolSpec old_;
  Names firstMachines_;
  int largest_ = 0;
  int foreignNodes_ = 0;
  bool bound_ = false;
  bool cordons_ = false;
  bool repels_ = false;
};

}  // namespace

std::vector<std::string> playStory(uint64_t seed, bool tracing) {
  return Story(seed, tracing).play();
}

}  // namespace snp::sim
