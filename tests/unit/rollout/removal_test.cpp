// What can happen between the decision to remove a machine and its removal.
#include "rollout/run.h"
#include "rollout/undo.h"
#include "running.h"
#include "simulator/model_cluster.h"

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

struct Dying : Running {
  // The machine of one of the app's pods dies just before the soak would end.
  Result<> upWithDeathIn(const std::string& app) {
    world.heartbeatInterval = 10s;
    onNews("Soaking", [&] {
      dead = world.podsOf(world.apps.at(app)).front()->node;
      world.after(settings.soak - 1s, [&] { world.vms.at(dead).diedAt = world.now; });
    });
    return up(large);
  }

  std::string dead;
};

TEST_CASE_FIXTURE(Dying, "a new machine that dies in the soak rolls back, though its pods still read Ready") {
  App& db = world.apps.at("db");
  db.replicas = 0;
  publishChange(world, db);
  world.advance(10s);
  const auto result = upWithDeathIn("web");
  CHECK(says(result, "Rolled back"));
  CHECK(says(result, "node " + dead));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Dying, "a rollback takes no second member down while one is stranded on a dead node") {
  const auto result = upWithDeathIn("db");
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

TEST_CASE_FIXTURE(Running, "an undo with no cloud reopens all nodes but those that are being removed") {
  const auto closed = [&] {
    return std::ranges::count_if(world.api.nodes,
                                 [](const auto& entry) { return entry.second.unschedulable; });
  };
  int expected = 0;
  SUBCASE("killed in the move") {
    CHECK_FALSE(up(large, killedAt(detach)));
  }
  SUBCASE("killed in a delete that came after more phases than the record holds") {
    onNews("about to remove", [&] { world.busyUntil[world.pools.front().id] = world.now + 1min; });
    CHECK_FALSE(up(large, {.end = Mishaps::End::kill, .endAfter = 70s}));
    Document& document = world.documents.begin()->second;
    Record record = decodeRecord(document).value();
    record.history.back().phases.assign(200, {"Moving pods"});
    document.data = encodeRecord(record);
    expected = 3;
  }
  SUBCASE("release 0.1 was killed in a delete, and marked no node") {
    CHECK_FALSE(up(large, killedAt("evict web")));
    Document& document = world.documents.begin()->second;
    Record record = decodeRecord(document).value();
    record.history.back().marksRemovals = false;
    record.history.back().phases.push_back({"Deleting pool workers"});
    document.data = encodeRecord(record);
    expected = 3;
  }
  REQUIRE(closed() == 3);
  CHECK(says(undoWithNoCloud(), "only in part"));
  CHECK(closed() == expected);
  CHECK_FALSE(anyDetached());
}

TEST_CASE_FIXTURE(Running, "the record of a very long run still ends with its latest phase") {
  Process process(world, witness, {});
  ModelCluster cluster(process, world);
  const auto run = Run::begin(process.context(), cluster, settings, {"long"}, "").value();
  for (int phase = 1; phase <= 250; ++phase) run->phase(std::to_string(phase));
  const auto phases = readRecord(cluster, "long").value()->history.back().phases;
  CHECK(phases.size() == 200);
  CHECK(phases.front().name == "1");
  CHECK(phases.back().name == "250");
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

TEST_CASE(
    "a pool with only a DaemonSet that takes requests is not deleted under it while another is replaced") {
  Simulation sim(1);
  REQUIRE(sim.up(poolOf(2, "small")));
  REQUIRE(sim.up(poolOf(2, "small", "extra")));
  sim.witness.severalLineages = true;
  App webhook = daemon("webhook");
  webhook.served = true;
  sim.populate({webhook});
  sim.together([&] { CHECK(sim.up(poolOf(2, "large"))); }, 1s, [&] { CHECK(sim.destroy({}, "extra")); });
  CHECK(join(sim.witness.complaints(), "\n") == "");
}

}  // namespace
}  // namespace snp::sim
