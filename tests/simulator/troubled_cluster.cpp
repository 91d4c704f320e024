#include "simulator/troubled_cluster.h"

#include <algorithm>

#include "model/keys.h"
#include "model/offers.h"
#include "simulator/control_plane.h"

namespace snp::sim {
namespace {

bool hasOffer(const Finding& finding) {
  return finding.offer.has_value();
}

AffinityTerm onNodeOf(int number) {
  return {Selector::of({{"app", fmt::format("app{}", number)}}), {}, std::nullopt, keys::hostname};
}

}  // namespace

TroubledCluster::TroubledCluster(uint64_t seed, bool tracing)
    : sim_(seed), world_(sim_.world), dice_(world_.dice) {
  world_.tracing |= tracing;
}

App TroubledCluster::anyApp(int number) {
  App app{fmt::format("app{}", number), dice_.chance(60) ? AppKind::deployment : AppKind::statefulSet,
          dice_.between(1, 3)};
  app.startTime = dice_.chance(3) ? 50s : 2s;
  app.broken = dice_.chance(8);
  app.spec.requests = {{"cpu", dice_.oneOf({100, 100, 100, 700, 1800})}};
  app.maxSurge = dice_.oneOf<Amount>({{1}, {25, true}, {100, true}, {0}});
  app.recreate = app.kind == AppKind::deployment && dice_.chance(10);
  app.ordered = app.kind == AppKind::statefulSet && dice_.chance(50);
  app.hasVolume = app.kind == AppKind::statefulSet && dice_.chance(50);
  app.served = dice_.chance(60);
  if (dice_.chance(20)) {
    app.maxUnavailable = dice_.oneOf<Amount>({{0}, {1}, {1}, {1}, {50, true}});
  } else if (dice_.chance(20)) {
    app.minAvailable = dice_.oneOf<Amount>({{0}, {1}, {1}, {2}, {50, true}, {100, true}});
  }
  constrain(app, number);
  return app;
}

void TroubledCluster::constrain(App& app, int number) {
  const int constraint = dice_.between(0, 15);
  if (constraint == 0) app.spec.tolerations = {{"", true}};
  if (constraint == 1) app.spec.spread = {{onNodeOf(number).pods, {}, keys::hostname}};
  if (constraint == 2 || constraint == 3) app.spec.antiAffinity = {onNodeOf(dice_.between(1, number))};
  if (constraint == 4 || constraint == 5) app.spec.affinity = {onNodeOf(dice_.between(1, number))};
  if (constraint == 6 && dice_.chance(30)) app.spec.nodeSelector = {{"by-hand", "yes"}};
  app.keptByFinalizer = dice_.chance(2);
}

// What has happened since its pods started.
void TroubledCluster::afflict(App& app) {
  app.labelsAreFixed = dice_.chance(8);
  app.podsAreRefused = dice_.chance(3);
  if (const auto budget = world_.api.budgets.find("shop/" + app.name); budget != world_.api.budgets.end())
    budget->second.alwaysEvictsUnready = dice_.chance(30);
}

TroubledCluster::Verdict TroubledCluster::play() {
  RolloutSettings& settings = sim_.settings;
  if (dice_.chance(25)) settings.strategy = Strategy::rolling;
  settings.requireZeroDowntime = dice_.chance(10);
  const int size = dice_.between(2, 4);
  if (!sim_.up(poolOf(size, "small"))) sim_.witness.object("the create failed");
  world_.api.nodes.at(sim_.anyNode()).labels["by-hand"] = "yes";

  std::vector<App> apps;
  for (int number = dice_.between(1, 4); number > 0; --number) apps.push_back(anyApp(number));
  if (dice_.chance(30)) apps.push_back(daemon("agent"));
  sim_.populate(apps);
  for (auto& [name, app] : world_.apps) afflict(app);

  const PoolSpec wanted = poolOf(size - (dice_.chance(20) ? 1 : 0), "large");
  const auto look = [&] {
    PoolPreview found = sim_.preview(wanted).value_or(PoolPreview{});
    world_.trace("PREVIEW {}\n{}", found.text(), describe(found.findings));
    return found;
  };
  PoolPreview preview = look();
  const Findings blockers = withSeverity(preview.findings, Severity::blocker);
  if (!std::ranges::all_of(blockers, hasOffer)) return Verdict::blocked;
  const auto warns = [&] { return !withSeverity(preview.findings, Severity::warning).empty(); };
  const bool refusalWarns = warns();
  if (!blockers.empty()) {
    settings.overrides = offersOf(blockers);
    preview = look();
    if (std::ranges::any_of(withSeverity(preview.findings, Severity::blocker), hasOffer))
      sim_.witness.object("the offers were not enough");
    if (blocks(preview.findings)) return Verdict::blocked;
  }
  if (refusalWarns || warns()) return Verdict::warned;
  for (const WorkloadPlan& plan : preview.plan.workloads) {
    const bool cannotSurge = std::ranges::any_of(preview.findings, [&](const Finding& finding) {
      return finding.code == codes::noSurge && finding.subject == "shop/" + plan.name;
    });
    world_.apps.at(plan.name).mustEvict = plan.method == Move::evict || cannotSurge;
  }
  if (const auto done = sim_.up(wanted); !done)
    sim_.witness.object("the run failed after a clean preview: " + done.error().message);
  return blockers.empty() ? Verdict::clean : Verdict::blocked;
}

}  // namespace snp::sim
