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

TEST_CASE_FIXTURE(Lagging, "no pod stops until the proxies can have watched again after a restart") {
  onceReplaced([&] { restartServer(world, 8s); });
  CHECK(up(large));
  CHECK(witness.stoppedInService == 0);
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

}  // namespace
}  // namespace snp::sim
