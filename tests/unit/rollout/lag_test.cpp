// The control plane, the cloud or a hook is slow, and no pod stops on an old view or a timer.
#include "running.h"

namespace snp::sim {
namespace {

struct Lagging : Running {
  Lagging() {
    settings.readyTimeout = 5min;
    settings.timeout = 10min;
    populate({{.name = "lone", .served = true},
              {.name = "pair", .kind = AppKind::statefulSet, .replicas = 2, .served = true}});
  }

  // Of the lone replica.
  Pod* readyReplacement() {
    const auto pods = world.podsOf(world.apps.at("lone"));
    return pods.size() == 2 && pods.back()->ready ? pods.back() : nullptr;
  }

  void onceReplaced(const std::function<void()>& task) {
    when([this] { return readyReplacement() != nullptr; }, task);
  }
};

TEST_CASE_FIXTURE(Lagging, "the old pod stays if its replacement fails while the cloud hangs") {
  settings.trafficDelay = 0s;
  onceReplaced([&] {
    world.cloudHangsUntil = world.now + 15s;
    world.after(5s, [&] {
      Pod& replacement = *world.podsOf(world.apps.at("lone")).back();
      crash(world, replacement, 30s);
    });
  });
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Lagging, "no pod stops while its EndpointSlice lists it, though the controller is away") {
  onNews("withdraw ", [&] { world.endpointController.pausedUntil = world.now + 15s; });
  CHECK(up(large));
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Lagging, "a pod that has crashed twice is waited for again, though it is not owed") {
  for (int crashes = 0; crashes < 2; ++crashes) {
    crash(world, world.api.pods.at("shop/pair-0"));
    world.advance(10s);
  }
  onNews("evict pair-1", [&] { world.after(10s, [&] { world.apps.at("pair").startTime = 40s; }); });
  CHECK(up(large));
  CHECK(world.api.pods.at("shop/pair-0").ready);
}

TEST_CASE_FIXTURE(Lagging, "no pod stops until the proxies can have watched again after a restart") {
  onceReplaced([&] { restartServer(world, 8s); });
  CHECK(up(large));
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Lagging, "a run waits for the proxies after an outage that the run before it saw") {
  onceReplaced([&] {
    restartServer(world, 30s);
    world.proxiesWatchAgainAt = world.serverDownUntil + 100s;
  });
  CHECK_FALSE(up(large, {.end = Mishaps::End::kill, .endAfter = 1min}));
  CHECK(record().proxiesLagUntil > world.wallNow() + 1min);
  CHECK(up(large));
  CHECK(witness.stoppedInService == 0);
  CHECK_FALSE(record().proxiesLagUntil);
}

TEST_CASE_FIXTURE(Lagging, "a pod that goes while the list is on its way is not taken for stuck") {
  deploy(world, {.name = "brief"});
  world.advance(5s);
  world.beginToStop(*world.podsOf(world.apps.at("brief")).front());
  world.listsHangUntil = world.now + 2min;
  CHECK_FALSE(blocks(preview(large).value().findings));
}

TEST_CASE_FIXTURE(Lagging, "after Ctrl-C no pod stops in service, though the old one is withdrawn by label") {
  settings.trafficDelay = 12s;
  settings.overrides = {{.workload = "pair", .move = Move::leave, .allowGap = true}};
  onNews(" service-", [&] { world.after(5s, [&] { running().cancel(); }); });
  CHECK(says(up(large), "cancelled"));
  world.advance(5s);
  CHECK_FALSE(anyDetached());
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Lagging,
                  "after Ctrl-C no pod stops in service, though a replacement has just turned ready") {
  onceReplaced([&] { running().cancel(); });
  CHECK(says(up(large, {.watchLag = 900ms}), "cancelled"));
  world.advance(5s);
  CHECK_FALSE(anyDetached());
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Lagging, "pods go on moving while the cloud hangs") {
  bool allMoved = false;
  onNews(detach, [&] {
    world.cloudHangsUntil = world.now + 90s;
    world.after(80s, [&] { allMoved = oldNodesAreEmpty(); });
  });
  CHECK(up(large));
  CHECK(allMoved);
}

TEST_CASE_FIXTURE(Lagging, "the old pod stays if its replacement fails while a dry run hangs") {
  onceReplaced([&] {
    world.dryRunsHangUntil = world.now + 15s;
    world.after(8s, [&] { crash(world, *world.podsOf(world.apps.at("lone")).back(), 30s); });
  });
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Lagging, "pods move though every dry run takes longer than a look lasts") {
  world.dryRunTime = 3s;
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Lagging, "no pod stops on the view of watches that have stalled in silence") {
  settings.trafficDelay = 0s;
  settings.settle = 10s;
  Mishaps stalls{.silently = true};
  onceReplaced([&] {
    world.after(1s, [&] { running().stallWatches(25s); });
    world.after(2s, [&] { crash(world, *world.podsOf(world.apps.at("lone")).back(), 30s); });
  });
  CHECK(up(large, stalls));
}

TEST_CASE_FIXTURE(Lagging,
                  "an exception stops the run, which gives its pods back and says so in its record") {
  CHECK(says(up(large, {.throwsAt = "withdraw lone"}), "failed unexpectedly"));
  CHECK_FALSE(anyDetached());
  CHECK(record().history.back().outcome == "Stopped");
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Lagging,
                  "after Ctrl-C a pod stays detached and serves if the controllers are away for long") {
  onNews("withdraw lone", [&] {
    world.endpointController.pausedUntil = world.now + 5min;
    running().cancel();
  });
  const Duration start = world.now;
  CHECK(says(up(large, {.controllerLag = 1ms}), "could not go back to its ReplicaSet"));
  CHECK(world.now - start < 1min);
  CHECK(std::ranges::all_of(world.podsOf(world.apps.at("lone")),
                            [&](const Pod* pod) { return world.answers(*pod); }));
}

TEST_CASE_FIXTURE(Lagging, "a timeout's error counts the pods by state, and names every cause") {
  settings.timeout = 1min;
  populate({{.name = "job", .kind = AppKind::job, .runTime = 1h}});
  world.apps.at("web").startTime = 1h;
  const auto result = up(large);
  CHECK(says(result, "\nPods: 3 waiting, 1 surging, 6 gone.\n"));
  CHECK(says(result, "1 wait for pods to end: shop/job-"));
  CHECK(says(result, "1 wait for replacements: shop/web-"));
}

}  // namespace
}  // namespace snp::sim
