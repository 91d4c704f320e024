// What can happen between the decision to remove a machine and its removal.
#include "running.h"

namespace snp::sim {
namespace {

struct Removing : Running {
  void whenBusyFor(Duration time, const std::function<void()>& task) {
    onNews("about to remove", [=, this] {
      world.busyUntil[world.pools.front().id] = world.now + time;
      task();
    });
  }
};

TEST_CASE_FIXTURE(Removing, "a run that wakes after an undo deletes nothing") {
  Duration busy = 0s;
  SUBCASE("it slept between the clearance and the request") {}
  SUBCASE("it slept while the pool was busy") {
    busy = 2s;
  }
  whenBusyFor(busy, [&] { running().suspendSoon(20s, [&] { CHECK(undo()); }); });
  const auto result = up(large);
  CHECK(says(result, "was taken by another run"));
  CHECK_FALSE(says(result, "are kept"));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Removing, "a clearance does not outlast a suspend, though the Lease is still ours") {
  whenBusyFor(0s, [&] {
    running().suspendSoon(1min, [&] {
      landOn(cordonedNode(), AppKind::deployment);
      world.advance(5s);
    });
  });
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Removing, "a node that the old pool grows while its delete waits is emptied too") {
  cloud.showsBusyPools = false;
  whenBusyFor(15s, [&] {
    addMachine(world, world.pools.front());
    world.after(7s, [&] { landOn(std::prev(world.vms.end())->first, AppKind::deployment); });
  });
  CHECK(up(large));
  CHECK(world.podsOf(world.apps.at("late")).front()->ready);
  expectConverged(large);
}

TEST_CASE_FIXTURE(Removing, "a pool that stays busy is named when rollout.timeout ends the wait") {
  whenBusyFor(1h, [] {});
  CHECK(says(up(large), "the cloud to finish its work on pool workers"));
  CHECK(world.pools.size() == 2);
}

TEST_CASE_FIXTURE(Running, "a kubeconfig that leads to a cluster with the same names is refused") {
  CHECK(says(destroy({.wrongKubeconfig = true}), "wrong-cluster"));
  CHECK(says(up(large, {.wrongKubeconfig = true}), "wrong-cluster"));
  CHECK(world.pools.size() == 1);
}

TEST_CASE_FIXTURE(Running, "a dropped pool waits for the only other one's slow create") {
  witness.severalLineages = true;
  REQUIRE(up(poolOf(2, "small", "extra")));
  populate({{"many", AppKind::deployment, 5}});
  together([&] { CHECK(up(large, {.createTime = 10s})); }, 1s, [&] { CHECK(destroy({}, "extra")); });
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running,
                  "a new machine that dies in the soak keeps the old pool, while its pods still read Ready") {
  world.heartbeatInterval = 10s;
  std::string dead;
  onNews("Soaking", [&] {
    dead = world.podsOf(world.apps.at("web")).front()->node;
    world.after(settings.soak - 1s, [&] { world.vms.at(dead).diedAt = world.now; });
  });
  const auto result = up(large);
  CHECK(says(result, "node " + dead));
  // A member of db is stranded there, and a second one down would cost its quorum.
  CHECK(says(result, "kubectl delete node " + dead));
  CHECK(world.pools.size() == 2);
  world.vms.at(dead).removedAt = world.now;
  CHECK(up(small));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Removing, "a local volume that appears while the delete waits keeps its machine") {
  whenBusyFor(3s, [&] { addLocalVolume(world, "data", cordonedNode()); });
  CHECK(says(up(large), "allowDataLoss"));
  CHECK(world.pools.size() == 2);
  settings.overrides = {{.workload = "data", .allowDataLoss = true}};
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a killed run's new pool is found with no labels") {
  CHECK_FALSE(up(large, killedAt(detach)));
  const std::string made = world.pools.back().id;
  world.pools.back().marks = {};
  SUBCASE("by the record") {}
  SUBCASE("by its nodes' marks") {
    world.documents.clear();
  }
  CHECK(up(large));
  CHECK(world.pools.front().id == made);
  expectConverged(large);
}

}  // namespace
}  // namespace snp::sim
