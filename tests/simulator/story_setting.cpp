#include <algorithm>

#include "simulator/control_plane.h"
#include "simulator/story.h"

namespace snp::sim {
namespace {

constexpr const char* hostname = "kubernetes.io/hostname";

}  // namespace

void Story::chooseSetting() {
  RolloutSettings& settings = sim_.settings;
  sim_.cloud.flexible = dice_.chance(80) && !fixedTemplates_;
  sim_.cloud.removesChosenMachines = fixedTemplates_;
  if (fixedTemplates_ && dice_.chance(80)) settings.strategy = Strategy::rolling;
  sim_.witness.countsAllPools = settings.strategy == Strategy::rolling;
  bound_ = sim_.cloud.flexible && dice_.chance(25);
  if (sim_.cloud.flexible && dice_.chance(30)) settings.strategy = Strategy::rolling;
  settings.maxSurge = dice_.oneOf<Amount>({{1}, {1}, {2}, {50, true}, {0}});
  settings.maxUnavailable = {dice_.chance(15) ? 1 : 0};
  settings.settle = dice_.oneOf<Duration>({1s, 2s});
  settings.pauseOnFailure = dice_.chance(15);
  old_ = poolOf(dice_.between(3, 4), "small");
  cordons_ = dice_.chance(20);
  foreignNodes_ = dice_.chance(25) ? 2 : 0;
  twoLineages_ = !bound_ && dice_.chance(6);
  sim_.cloud.showsBusyPools = dice_.chance(50);
  settings.deregisterDelay = dice_.oneOf<Duration>({4s, 4s, 12s});
  world_.statusIsFixed = !dice_.chance(75);
  settings.requireZeroDowntime = dice_.chance(60);
  sim_.acceptsGaps = true;
  world_.balancerLag = settings.deregisterDelay - 1s;
  lagging_ = dice_.chance(40);
  if (lagging_) {
    settings.readyTimeout = 6min;
    settings.timeout = 20min;
  }
}

bool Story::create() {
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

App Story::ordinaryApp(const std::string& name) {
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
  app.served = dice_.chance(60);
  app.podTargets = dice_.chance(20);
  app.spec.preStopSleep = dice_.oneOf<Duration>({0s, 0s, 0s, 1s, 3s});
  constrain(app);
  return app;
}

// Only so far that every pod always has a node to go to.
void Story::constrain(App& app) {
  const Selector peers = Selector::of({{"app", app.name}});
  const int constraint = dice_.between(0, 9);
  if (constraint == 0) app.spec.tolerations = {{"", true}};
  if (constraint == 1 && !cordons_) app.spec.spread = {{peers, {}, hostname}};
  if (constraint == 2 && !cordons_ && app.replicas == 2) {
    app.spec.antiAffinity = {{peers, {}, std::nullopt, hostname}};
    repels_ = true;
  }
}

void Story::populate() {
  for (const Vm* vm : world_.vmsOf(world_.pools.front().id)) firstMachines_.insert(vm->id);
  sim_.addForeignNodes(foreignNodes_);
  sim_.witness.severalLineages = twoLineages_;
  if (twoLineages_) expect(sim_.up(poolOf(3, "small", "extra")), "the second create");
  std::vector<App> apps;
  for (int count = dice_.between(1, 3); count > 0; --count) {
    apps.push_back(ordinaryApp(fmt::format("app{}", count)));
  }
  if (dice_.chance(40)) {
    apps.push_back(daemon("agent"));
    apps.back().served = dice_.chance(40);
  }
  if (dice_.chance(15)) apps.push_back({.name = "job", .kind = AppKind::job, .runTime = dice_.upTo(1min)});
  if (bound_) {
    App ingress =
        dice_.chance(50) ? daemon("ingress") : App{"ingress", AppKind::deployment, dice_.between(1, 2)};
    // The balancer reaches only its own pool.
    ingress.spec.nodeSelector = {{"safenodepool/pool", "workers"}};
    // As long as the model's health check takes, or else it needs consent.
    ingress.spec.preStopSleep = dice_.oneOf<Duration>({0s, 3s, 3s});
    apps.push_back(ingress);
  }
  sim_.populate(apps);
  if (bound_) sim_.bindBalancer(dice_.chance(70));
  if (cordons_) sim_.witness.userCordons(sim_.anyNode());
}

PoolSpec Story::changed(const char* type) {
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

Mishaps Story::mishaps() {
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

Mishaps Story::calm() {
  Mishaps mishaps{.watchLag = dice_.oneOf<Duration>({0ms, 300ms, 900ms})};
  if (slowApi_) mishaps.changeDelay = 600ms;
  if (dice_.chance(15)) mishaps.watchOutage = {dice_.upTo(40s), dice_.upTo(12s)};
  if (lagging_) addLags(mishaps);
  return mishaps;
}

void Story::addLags(Mishaps& mishaps) {
  if (dice_.chance(50)) mishaps.hangsPerThousand = dice_.oneOf({5, 20});
  if (dice_.chance(30)) mishaps.controllerLag = 3s;
  if (dice_.chance(40)) mishaps.controllerPause = {dice_.upTo(25s), 2s + dice_.upTo(28s)};
  if (dice_.chance(25)) mishaps.serverRestart = {5s + dice_.upTo(25s), 2s + dice_.upTo(10s)};
  mishaps.crashesMidMove = dice_.chance(40);
}

}  // namespace snp::sim
