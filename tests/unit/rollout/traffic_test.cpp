// Traffic leaves a pod before the pod is told to stop. The witness checks each eviction and withdrawal.
#include "running.h"

namespace snp::sim {
namespace {

// A lone replica, three replicas under a budget and a pair of members, each behind a Service, with no hook.
struct Served : Running {
  Served() {
    populate({{.name = "lone", .served = true},
              {.name = "three", .replicas = 3, .maxUnavailable = Amount{1}, .served = true},
              {.name = "pair", .kind = AppKind::statefulSet, .replicas = 2, .served = true}});
  }

  int withdrawnPods() const {
    return static_cast<int>(std::ranges::count_if(world.api.pods, [&](const auto& entry) {
      return world.isWithdrawn(entry.second) && !entry.second.terminating();
    }));
  }

  // In the texts of the writes that withdraw a pod.
  static constexpr const char* byReadiness = "withdraw ";
  static constexpr const char* byLabel = " service-";
};

TEST_CASE_FIXTURE(Served, "no pod is told to stop while it is in its Service") {
  CHECK(up(large));
  CHECK(witness.stoppedInService == 0);
  expectConverged(large);
}

TEST_CASE_FIXTURE(Served, "with trafficDelay at 0s no pod is withdrawn") {
  settings.trafficDelay = 0s;
  CHECK(up(large));
  CHECK(world.withdrawnAt.empty());
}

TEST_CASE_FIXTURE(Served, "a pod that cannot be taken out of its Service is stopped only with consent") {
  world.statusIsFixed = true;
  CHECK(says(up(large), "[withdrawal-refused]"));
  settings.overrides = {{.workload = "pair", .allowGap = true}};
  CHECK(up(large));
  CHECK(witness.stoppedInService == 2);
  expectConverged(large);
}

TEST_CASE_FIXTURE(Served, "after a kill the kubelet puts a withdrawn pod back") {
  CHECK_FALSE(up(large, killedAt(std::string(byReadiness) + "pair")));
  REQUIRE(withdrawnPods() > 0);
  world.advance(10s);
  CHECK(withdrawnPods() == 0);
  CHECK(up(large));
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Served, "after a kill the next run ends a withdrawal by labels, in either direction") {
  world.statusIsFixed = true;
  settings.overrides = {{.workload = "pair", .allowGap = true}};
  CHECK_FALSE(up(large, killedAt(byLabel)));
  world.advance(30s);
  REQUIRE(withdrawnPods() > 0);
  SUBCASE("on") {
    CHECK(up(large));
    expectConverged(large);
  }
  SUBCASE("back") {
    CHECK(undo());
    expectConverged(small);
  }
  CHECK(withdrawnPods() == 0);
}

TEST_CASE_FIXTURE(Served, "a pod gets its label back though the reply to its withdrawal was lost") {
  world.statusIsFixed = true;
  CHECK_FALSE(up(large, {.loseReplyTo = byLabel}));
  CHECK(withdrawnPods() == 0);
}

TEST_CASE_FIXTURE(Served, "going back, no ReplicaSet is left to delete a pod that is in service") {
  CHECK_FALSE(up(large, killedAt(byReadiness)));
  world.advance(30s);
  REQUIRE(anyDetached());
  CHECK(undo());
  CHECK(witness.stoppedInService == 0);
  expectConverged(small);
}

TEST_CASE_FIXTURE(Served, "after Ctrl-C in a surge, no ReplicaSet deletes a pod that is in service") {
  CHECK_FALSE(up(large, {.end = Mishaps::End::cancel, .endAtWrite = std::string(byReadiness) + "lone"}));
  world.advance(1s);
  CHECK_FALSE(anyDetached());
  CHECK(withdrawnPods() == 0);
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Served,
                  "a replacement that was withdrawn after Ctrl-C is put back if the old pod crashes") {
  const auto lone = [&] { return world.podsOf(world.apps.at("lone")); };
  bool servesAgain = false;
  when([&] { return lone().size() == 2 && lone().back()->withdrawn; },
       [&] {
         crash(world, *lone().front());
         world.after(1s, [&, replacement = lone().back()] { servesAgain = world.answers(*replacement); });
       });
  CHECK_FALSE(up(large, {.end = Mishaps::End::cancel, .endAtWrite = std::string(byReadiness) + "lone"}));
  world.advance(2s);
  CHECK(servesAgain);
}

TEST_CASE_FIXTURE(Served, "a withdrawn pod is put back at once when its replacement crashes") {
  settings.deregisterDelay = 20s;
  populate({{.name = "direct", .served = true, .podTargets = true}});
  bool servesAgain = false;
  onNews(byLabel, [&] {
    const auto pods = world.podsOf(world.apps.at("direct"));
    crash(world, *pods.back());
    world.after(1s, [&, old = pods.front()] { servesAgain = world.answers(*old); });
  });
  CHECK(up(large));
  CHECK(servesAgain);
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Served, "a withdrawn pod whose eviction is then refused serves while it waits") {
  int outMeanwhile = -1;
  onNews(byReadiness, [&] {
    world.evictionsRefusedUntil = world.now + 30s;
    world.after(4s, [&] { outMeanwhile = withdrawnPods(); });
  });
  CHECK(up(large));
  CHECK(outMeanwhile == 0);
  CHECK(witness.stoppedInService == 0);
}

TEST_CASE_FIXTURE(Running, "a scale-up does not end a withdrawal that a scale-down has allowed") {
  populate({{.name = "scaled", .replicas = 4, .served = true}});
  App& app = world.apps.at("scaled");
  const auto scaleTo = [&](int replicas) {
    app.replicas = replicas;
    publishChange(world, app);
    witness.userScales(app);
  };
  bool restored = false;
  onNews("pod scaled-", [&] { world.after(3s, [&] { scaleTo(3); }); });
  onNews("withdraw scaled-", [&] { world.after(1s, [&] { scaleTo(4); }); });
  onNews("restore scaled-", [&] { restored = true; });
  CHECK(up(large));
  CHECK_FALSE(restored);
}

TEST_CASE_FIXTURE(Running, "a scale-up that comes and goes during a long withdrawal does not end it") {
  populate({{.name = "scaled", .replicas = 1, .served = true, .podTargets = true}});
  settings.deregisterDelay = 12s;
  App& app = world.apps.at("scaled");
  bool restored = false;
  onNews("service-", [&] {
    app.replicas = 2;
    publishChange(world, app);
    // The pod is seen to stop before the scale-down is.
    world.after(6s, [&] {
      app.replicas = 1;
      witness.userScales(app);
      world.after(1s, [&] { publishChange(world, app); });
    });
  });
  onNews("service=scaled", [&] { restored = true; });
  CHECK(up(large));
  CHECK_FALSE(restored);
}

TEST_CASE_FIXTURE(Served, "the longest withdrawal fits between two of a kubelet's syncs on a slow server") {
  settings.trafficDelay = 20s;
  settings.overrides = {{.workload = "pair", .allowGap = true}};
  CHECK(up(large, {.watchLag = 300ms, .changeDelay = 1200ms}));
  expectConverged(large);
}

}  // namespace
}  // namespace snp::sim
