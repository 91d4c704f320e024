// One change over many runs.
#include "running.h"

namespace snp::sim {
namespace {

struct Holding : Running {
  void holdAt(const PoolSpec& spec) {
    settings.hold = Hold::beforeRemoval;
    REQUIRE(up(spec));
    REQUIRE(held);
  }

  Result<> promote(const PoolSpec& spec) {
    request(Request::promote);
    return up(spec);
  }

  PoolSpec autoscaled(PoolSpec spec) {
    spec.size = 1;
    spec.maxSize = 6;
    return spec;
  }

  int podsOn(const char* type) const {
    return static_cast<int>(std::ranges::count_if(world.api.pods, [&](const auto& entry) {
      return !entry.second.node.empty() && world.vms.at(entry.second.node).is(type);
    }));
  }

  void closeWindow() {
    settings.window =
        Window{.start = (world.wallNow().time_since_epoch() + 2h) % 24h / 1s * 1s, .length = 1h};
  }

  std::string newPool() const { return world.pools.back().id; }
  const std::string oldPool = world.pools.front().id;
};

TEST_CASE_FIXTURE(Holding, "the old version goes back, though the old nodes have aged during the hold") {
  PoolSpec old = small;
  old.expiry.maxAge = 24h;
  REQUIRE(up(old));
  PoolSpec upgraded = old;
  upgraded.version = world.controlPlane = {1, 34, 0};
  holdAt(upgraded);
  letDaysPass(3);
  CHECK(up(old));
  REQUIRE(world.pools.size() == 1);
  CHECK(world.pools.front().id == oldPool);
}

TEST_CASE_FIXTURE(Holding, "new nodes that age during the hold are still the ones that stay") {
  PoolSpec wanted = large;
  wanted.expiry.maxAge = 24h;
  cloud.flexible = false;
  holdAt(wanted);
  const std::string tested = newPool();
  letDaysPass(3);
  CHECK((promote(wanted) && !held));
  CHECK(world.pools.front().id == tested);
}

TEST_CASE_FIXTURE(Holding, "a workload is still owed its pods after its old nodes were removed") {
  populate({{"lone", AppKind::deployment, 1}});
  const std::string origin = world.podsOf(world.apps.at("lone")).front()->node;
  holdAt(large);
  CHECK(world.api.nodes.at(origin).annotations.contains(
      "cluster-autoscaler.kubernetes.io/scale-down-disabled"));
  removeMachine(origin);
  world.advance(10s);
  crash(world, *world.podsOf(world.apps.at("lone")).front(), 1h);

  CHECK(says(promote(large), "Rolled back"));
  REQUIRE(world.pools.size() == 1);
  CHECK(world.pools.front().id == oldPool);
  CHECK(world.pools.front().size == 3);
}

TEST_CASE_FIXTURE(Holding, "an old pool that has shrunk grows before the pods go back") {
  holdAt(large);
  for (int count = 0; count < 2; ++count) removeMachine(world.vmsOf(oldPool).front()->id);
  world.advance(10s);
  int sizeAtFirstMove = 0;
  onNews("Moving pods back", [&] { sizeAtFirstMove = world.pools.front().size; });
  SUBCASE("old config") {
    CHECK(up(small));
  }
  SUBCASE("abort") {
    CHECK(abort());
  }
  CHECK(sizeAtFirstMove == 3);
  expectConverged(small);
}

TEST_CASE_FIXTURE(Holding,
                  "a rollout finishes on the pool that was tested, whatever has become of the sizes") {
  cloud.flexible = false;
  PoolSpec wanted = autoscaled(large);
  SUBCASE("with no autoscaler") {
    wanted = large;
  }
  SUBCASE("with one") {
    REQUIRE(up(autoscaled(small)));
  }
  holdAt(wanted);
  const std::string tested = newPool();
  addMachine(world, world.pools.back());
  for (int count = 0; count < 2; ++count) removeMachine(world.vmsOf(oldPool).front()->id);
  world.advance(10s);
  CHECK((promote(wanted) && !held));
  REQUIRE(world.pools.size() == 1);
  CHECK(world.pools.front().id == tested);
  CHECK(world.pools.front().size == 4);
}

TEST_CASE_FIXTURE(Holding, "a rolling pool keeps the machines that its autoscaler adds") {
  REQUIRE(up(autoscaled(small)));
  settings.strategy = Strategy::rolling;
  onNews("Moving pods off", [&] { addMachine(world, world.pools.front()); });
  CHECK(up(autoscaled(large)));
  CHECK(world.pools.front().size == 4);
  CHECK(world.vms.size() == 7);
}

TEST_CASE_FIXTURE(Holding, "a pause stands until a promotion") {
  PoolSpec next = large;
  onNews("Moving pods", [&] { request(Request::pause); });
  SUBCASE("after Ctrl-C") {
    CHECK(says(up(large, {.end = Mishaps::End::cancel, .endAfter = 30s}),
               "Run `safenodepool promote` and apply"));
  }
  SUBCASE("that came after a kill") {
    world.onNews.clear();
    CHECK_FALSE(up(large, killedAt(detach)));
    request(Request::pause);
  }
  SUBCASE("after a change of size, which adds its machine") {
    CHECK((up(large) && held));
    next.size = 4;
  }
  SUBCASE("after a change of the hold") {
    settings.hold = Hold::beforeRemoval;
    CHECK((up(large) && held));
    settings.hold = Hold::never;
  }
  SUBCASE("after the record is lost") {
    CHECK((up(large) && held));
    world.documents.clear();
  }
  CHECK((up(next) && held));
  CHECK(podsOn("small") > 0);
  CHECK(world.pools.back().size == next.size);
  CHECK_FALSE(anyDetached());
  CHECK((promote(next) && !held));
  expectConverged(next);
}

TEST_CASE_FIXTURE(Holding, "an aborted change starts again only after a promotion, which leaves its hold") {
  holdAt(large);
  REQUIRE(abort());
  CHECK(says(up(large), "someone ran `safenodepool abort`"));
  CHECK_FALSE(lastRunWrote());
  CHECK(preview(large)->findings.back().code.name == "needs-promotion");
  SUBCASE("promote") {
    CHECK((promote(large) && held));
  }
  SUBCASE("another change") {
    CHECK((up(poolOf(3, "medium")) && held));
  }
}

TEST_CASE_FIXTURE(Holding, "a change that has rolled back twice is not tried a third time") {
  const PoolSpec bad = poolOf(3, flaw::neverJoins);
  CHECK(says(up(bad), "Fix the cause, then apply again."));
  CHECK(says(up(bad), "safenodepool promote"));
  CHECK(says(up(bad), "it has rolled back 2 times"));
  CHECK(world.vms.size() == 9);
  CHECK(says(promote(bad), "Rolled back"));
}

TEST_CASE_FIXTURE(Holding, "the first step of a third config tries pods on the newest pool") {
  settings.steps = {{1}};
  settings.hold = Hold::afterFirstStep;
  REQUIRE((up(large) && held));
  CHECK((up(poolOf(3, "medium")) && held));
  CHECK(podsOn("medium") > 0);
  CHECK(podsOn("small") > 0);
}

TEST_CASE_FIXTURE(Holding, "replaceNodes during a hold replaces that new node, and holds again") {
  holdAt(large);
  const std::string tested = newPool();
  PoolSpec wanted = large;
  wanted.expiry.names = {world.vmsOf(tested).front()->id};
  CHECK((up(wanted) && held));
  CHECK(world.vms.at(*wanted.expiry.names.begin()).removedAt);
  CHECK(world.vms.size() == 7);
  CHECK(world.vmsOf(oldPool).size() == 3);
  CHECK((promote(wanted) && !held));
  CHECK(world.pools.front().id == tested);
}

TEST_CASE_FIXTURE(Holding,
                  "an apply opens the old nodes if the new pool was deleted, also when it is paused") {
  holdAt(large);
  request(Request::pause);
  deletePool(newPool());

  CHECK((up(large) && held));
  world.advance(1min);
  CHECK(podsOn("small") == 6);
}

TEST_CASE_FIXTURE(Holding, "a promotion is not for a pool that is made after the tested one was deleted") {
  holdAt(large);
  deletePool(newPool());

  CHECK((promote(large) && held));
  CHECK(world.vmsOf(oldPool).size() == 3);
}

TEST_CASE_FIXTURE(Holding, "the way back stays open if the cloud fails before it is asked to delete") {
  onNews("about to remove from", [&] {
    running().mishaps.failuresPerThousand = 1000;
    world.after(15ms, [&] { running().mishaps.failuresPerThousand = 0; });
  });
  CHECK(says(up(large), "does not answer"));
  CHECK(up(small));
  CHECK(world.pools.front().id == oldPool);
  expectConverged(small);
}

TEST_CASE_FIXTURE(Holding, "there is no way back to a pool that the cloud may have been asked to delete") {
  CHECK_FALSE(up(large, {.unanswered = oldPool + ": delete"}));
  SUBCASE("by the record") {}
  SUBCASE("by the nodes' marks") {
    world.documents.clear();
  }
  CHECK(says(abort(), "may have been asked to delete it"));
  CHECK(podsOn("large") == 6);
  CHECK(up(small));
  CHECK(world.pools.front().id != oldPool);
  expectConverged(small);
}

TEST_CASE_FIXTURE(Holding,
                  "after a kill around the delete, the way back waits to see whether the pool goes") {
  onNews("about to remove from", [&] {
    running().suspendSoon(20s, [&] {
      world.after(40s, [&] { deletePool(oldPool); });
      CHECK(says(abort(), "was deleted"));
      CHECK(podsOn("large") == 6);
    });
  });
  CHECK_FALSE(up(large));
  CHECK(world.pools.size() == 1);
}

TEST_CASE_FIXTURE(Holding, "a rolling pool's node is not opened again while the cloud may yet remove it") {
  settings.strategy = Strategy::rolling;
  CHECK_FALSE(up(large, {.unanswered = ": remove"}));
  const std::string doomed = cordonedNode();
  world.after(40s, [&] {
    CHECK(world.api.nodes.at(doomed).unschedulable);
    removeMachine(doomed);
  });
  CHECK(up(small));
  CHECK(world.vms.at(doomed).removedAt);
  expectConverged(small);
}

TEST_CASE_FIXTURE(Holding, "a paused rollout is not rolled back because its pool cannot grow") {
  holdAt(large);
  request(Request::pause);

  onNews("grow to 4", [&] { world.after(500ms, [&] { std::prev(world.vms.end())->second.joinsAt = 24h; }); });
  CHECK(says(up(poolOf(4, "large")), "Could not"));
  CHECK(world.pools.size() == 2);
}

TEST_CASE_FIXTURE(Holding, "a new pool is not used again that a rollback may have asked to delete") {
  holdAt(large);
  const std::string doomed = newPool();
  CHECK_FALSE(undo({.unanswered = doomed + ": delete"}));
  settings.hold = Hold::never;
  CHECK(up(large));
  CHECK(world.pools.front().id != doomed);
}

TEST_CASE_FIXTURE(Holding, "an abort in another account is refused, whether or not the cloud names it") {
  holdAt(large);
  CHECK(says(abort({.account = Mishaps::Account::other}), "the pool was made in"));
  CHECK(says(abort({.account = Mishaps::Account::otherUnnamed}), "none of its nodes is a machine"));
  CHECK(world.pools.size() == 2);
}

TEST_CASE_FIXTURE(Holding, "a closed window holds no growth") {
  closeWindow();
  PoolSpec wanted = poolOf(4, "small");
  SUBCASE("alone") {
    CHECK((up(wanted) && !held));
  }
  SUBCASE("beside a change that waits") {
    wanted.triggersHash = "new";
    CHECK((up(wanted) && held));
  }
  CHECK(world.api.nodes.size() == 4);
  CHECK(world.pools.size() == 1);
}

TEST_CASE_FIXTURE(Holding, "two pools take turns when the quota has room to double one") {
  witness.severalLineages = true;
  settings.strategy = Strategy::blueGreen;
  REQUIRE(up(poolOf(3, "small", "extra")));
  cloud.machineQuota = 9;
  Duration delay = 0s;
  SUBCASE("both see room at first") {}
  SUBCASE("one starts late") {
    delay = 5s;
  }
  together([&] { CHECK(up(large, {.createTime = 1s})); }, delay,
           [&] { CHECK(up(poolOf(3, "large", "extra"), {.createTime = 1s})); });
  CHECK(world.pools.size() == 2);
  CHECK(podsOn("large") == 6);
}

TEST_CASE_FIXTURE(Holding, "a preview says that it will wait for quota which another pool's run has") {
  witness.severalLineages = true;
  REQUIRE(up(poolOf(3, "small", "extra")));
  cloud.machineQuota = 9;
  together([&] { CHECK(up(large)); }, 3s,
           [&] {
             const auto plan = preview(poolOf(3, "large", "extra")).value();
             CHECK(plan.change == ChangeKind::blueGreen);
             CHECK(plan.findings.front().code.name == "takes-turns");
           });
}

struct InShortRuns : Holding {
  InShortRuns() {
    settings.soak = 2min;
    settings.runFor = 40s;
  }

  // Returns how many runs it took.
  int runToTheEnd(const std::function<void()>& between = [] {}) {
    for (int runs = 1; runs <= 30; ++runs) {
      const Duration start = world.now;
      REQUIRE(up(large));
      CHECK(world.now - start < 80s);
      if (!held) return runs;
      world.advance(5s);
      between();
      world.advance(10min);
    }
    return 0;
  }
};

TEST_CASE_FIXTURE(InShortRuns, "runs that are each shorter than the soak finish a rollout") {
  int soaks = 1;
  SUBCASE("at once") {}
  SUBCASE("in steps") {
    settings.steps = {{1}};
    soaks = 2;
  }
  SUBCASE("rolling") {
    settings.strategy = Strategy::rolling;
    soaks = 3;
  }
  const int runs = runToTheEnd();
  // The time between runs is no part of the soak.
  CHECK(runs > 3 * soaks);
  CHECK(runs <= 5 * soaks);
  CHECK(record().log.receipt.runs == runs);
  expectConverged(large);
}

TEST_CASE_FIXTURE(InShortRuns, "a restart between two runs costs the time that was soaked") {
  int pauses = 0;
  const int runs = runToTheEnd([&] {
    if (++pauses == 3) crash(world, *world.podsOf(world.apps.at("web")).front());
  });
  CHECK(runs >= 6);
}

TEST_CASE_FIXTURE(InShortRuns, "a Job is waited for with no process") {
  settings.soak = 0s;
  populate({{.name = "batch", .kind = AppKind::job, .runTime = 45min}});
  CHECK(runToTheEnd() == 6);
}

TEST_CASE_FIXTURE(InShortRuns, "evictAfter counts the time between runs") {
  settings.soak = 0s;
  settings.overrides = {{.workload = "web", .move = Move::wait, .evictAfter = 15min}};
  CHECK(runToTheEnd() == 3);
}

TEST_CASE_FIXTURE(Holding, "the receipt and the timeline cover all runs of a change") {
  populate({{.name = "lone", .kind = AppKind::statefulSet, .served = true, .startTime = 6s}});
  settings.overrides = {{.workload = "lone", .allowGap = true}};
  holdAt(large);
  world.advance(2h);
  REQUIRE(promote(large));
  const Record stored = record();
  const Receipt& receipt = stored.log.receipt;
  REQUIRE(receipt.services.size() == 1);
  CHECK(receipt.services.at("shop/lone").withoutEndpoint >= 7s);
  CHECK(receipt.services.at("shop/lone").withoutEndpoint <= 9s);
  CHECK(receipt.services.at("shop/lone").stoppedWhileListed == 1);
  CHECK(receipt.unobserved >= 2h);
  CHECK(receipt.unobserved < 2h + 10s);
  CHECK(receipt.extraMachineTime > 3 * 2h);
  CHECK(receipt.extraMachineTime < 3 * (2h + 2min));
  CHECK(stored.timeline.value_or(Timeline{}).workloads.size() == 3);
  // Each of the three members takes a second to stop and two to start.
  CHECK(stored.log.shortfalls.at("shop/db").length >= 3 * 3s);
}

}  // namespace
}  // namespace snp::sim
