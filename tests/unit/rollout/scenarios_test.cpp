#include "running.h"

namespace snp::sim {
namespace {

TEST_CASE_FIXTURE(Running, "a run that loses its Lease stops, and keeps both pools") {
  when([&] { return anyDetached(); },
       [&] {
         Lease& lease = world.api.leases.begin()->second;
         lease.holder = "usurper";
         lease.acquiredAt = world.wallNow();
         world.publishLease(lease.name);
       });
  CHECK(says(up(large), "taken by usurper"));
  CHECK(world.pools.size() == 2);
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a second run beside a live one names the holder and changes nothing") {
  Result<> second;
  when([&] { return anyDetached(); }, [&] { second = up(poolOf(3, "medium")); });
  CHECK(up(large));
  CHECK(says(second, "another run is changing these nodes"));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "an old node that is dead does not hold a rollout up") {
  SUBCASE("blue-green") {
    settings.strategy = Strategy::blueGreen;
  }
  SUBCASE("rolling") {
    settings.strategy = Strategy::rolling;
  }
  world.vms.at(anyNode()).diedAt = world.now - nodeGracePeriod;
  world.advance(1s);
  witness.takeStock();
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "customTimeouts stops a run with its pods reattached, and the next one finishes") {
  world.apps.at("web").startTime = 30s;
  CHECK(says(up(large, {.customTimeout = 20s}), "customTimeouts"));
  CHECK_FALSE(anyDetached());
  CHECK(world.pools.size() == 2);
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "the last fresh list catches a pod that a stalled cache missed") {
  // All pods have moved by then, and the soak is far from over.
  settings.soak = 1min;
  const std::string node = anyNode();
  world.after(50s, [&] {
    REQUIRE(oldNodesAreEmpty());
    App late{.name = "late", .kind = AppKind::job, .runTime = 1min};
    late.spec.tolerations = {{"", true}};
    late.spec.nodeSelector = {{"kubernetes.io/hostname", node}};
    deploy(world, late);
  });
  CHECK(up(large, {.watchOutage = {45s, 1min}, .silently = true}));
  CHECK(world.apps.at("late").replicas == 0);
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "workloads that queue for longer than readyTimeout behind a slow API all move") {
  std::vector<App> apps;
  for (int number = 0; number < 30; ++number)
    apps.push_back({fmt::format("app{}", number), AppKind::deployment, 3});
  populate(apps);
  const Duration start = world.now;
  CHECK(up(large, {.changeDelay = 4s}));
  CHECK(world.now - start > 2 * settings.readyTimeout);
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "pods that crash on the new nodes move back, and the new pool goes") {
  CHECK(says(up(poolOf(3, flaw::podsCrash)), "OOMKilled"));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Running,
                  "a policy that comes after the preflight costs no pod that it would not admit again") {
  onNews("Creating pool", [&] { world.apps.at("db").podsAreRefused = true; });
  CHECK_FALSE(up(large));
  CHECK(std::ranges::count_if(world.podsOf(world.apps.at("db")), &Pod::serving) == 3);
}

TEST_CASE_FIXTURE(Running, "a pod that a killed run evicted is still owed to its workload") {
  world.apps.at("db").startTime = 30s;
  CHECK_FALSE(up(large, {.end = Mishaps::End::kill, .endAfter = 14s}));
  REQUIRE(std::ranges::count_if(world.podsOf(world.apps.at("db")), &Pod::serving) == 2);
  CHECK(up(large));
  expectConverged(large);
}

}  // namespace
}  // namespace snp::sim
