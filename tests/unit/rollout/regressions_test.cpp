// Each of these was once found by a seed. A seed changes its meaning with the code, and a scenario does not.
#include "patching.h"
#include "plan/node_marks.h"
#include "running.h"

namespace snp::sim {
namespace {

// Its hook lasts as long as the balancer's health check.
void addLocalIngress(Simulation& sim, int replicas) {
  App ingress{"ingress", AppKind::deployment, replicas};
  ingress.spec.preStopSleep = 3s;
  sim.populate({ingress});
  sim.bindBalancer(true);
}

TEST_CASE_FIXTURE(Running, "a pod lands on an emptied node while the pool's stage is written") {
  settings.strategy = Strategy::rolling;
  onNews("stage=rolling", [&] { landOn(cordonedNode(), AppKind::job); });
  CHECK(up(large));
  CHECK(world.apps.at("late").replicas == 0);
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running,
                  "the only other pool begins to roll while a dropped pool's last pod starts on it") {
  witness.severalLineages = true;
  REQUIRE(up(poolOf(1, "small", "extra")));
  App slow{"slow", AppKind::statefulSet, 1};
  slow.startTime = 20s;
  populate({slow});
  settings.overrides = {{.workload = "slow", .allowGap = true}};
  settings.strategy = Strategy::rolling;
  together([&] { CHECK(destroy({}, "extra")); }, 12s, [&] { CHECK(up(large)); });
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a killed run's machines join with a version that is too old by now") {
  CHECK_FALSE(up(large, killedAt("create pool")));
  PoolSpec upgraded = large;
  upgraded.version = world.controlPlane = {1, 34, 0};
  CHECK(up(upgraded));
  expectConverged(upgraded);
}

TEST_CASE_FIXTURE(Running, "a killed run's surge machines have not joined when the next preflight runs") {
  App apart{"apart", AppKind::deployment, 2};
  apart.spec.antiAffinity = {{Selector::of({{"app", "apart"}}), {}, std::nullopt, "kubernetes.io/hostname"}};
  populate({apart});
  settings.strategy = Strategy::rolling;
  settings.maxUnavailable = {1};
  CHECK_FALSE(up(large, killedAt("grow to")));
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "the server does not answer while the last nodes' pods are stopped") {
  CHECK(says(destroy({.unanswered = " db-0"}), "cannot stop shop/db-0"));
  CHECK(world.pools.size() == 1);
  CHECK(destroy());
}

TEST_CASE_FIXTURE(Running, "the reply to a delete's first mark is lost") {
  addForeignNodes(2);
  world.advance(6s);
  CHECK_FALSE(destroy({.loseReplyTo = "node n", .watchLag = 900ms}));
  witness.expectClean();
  CHECK(destroy());
  expectDestroyed();
}

TEST_CASE_FIXTURE(Running, "a pod has to be moved off a node that was empty at first") {
  REQUIRE(up(poolOf(4, "small")));
  witness.takeStock();
  onNews("Removing 1 machine", [&] {
    landOn(cordonedNode(), AppKind::deployment);
    world.advance(5s);
  });
  bool soaked = false;
  onNews("Soaking", [&] { soaked = true; });
  CHECK(up(small));
  CHECK(soaked);
  expectConverged(small);
}

TEST_CASE_FIXTURE(Running, "a detached pod's eviction is refused, so its surge is not free yet") {
  onNews(detach, [&] { world.evictionsRefusedUntil = world.now + 20s; });
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "the old config comes back while a node is barred to its DaemonSet pod") {
  populate({daemon("ingress")});
  bindBalancer(true);
  CHECK_FALSE(up(large, killedAt("evict ingress")));
  CHECK(up(small));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Running,
                  "after Ctrl-C an ingress pod goes back, since its hook outlasts the health check") {
  addLocalIngress(*this, 2);
  onNews("pod ingress", [&] { world.after(3s, [&] { running().cancel(); }); });
  CHECK(says(up(large), "cancelled"));
  CHECK_FALSE(anyDetached());
}

TEST_CASE_FIXTURE(Running,
                  "the old config gives a killed run's ingress pod back behind a known health check") {
  addLocalIngress(*this, 3);
  settings.maxSurge = {0};
  CHECK_FALSE(up(large, killedAt("pod ingress")));
  world.advance(10s);
  CHECK(up(small));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Running,
                  "a soak that starts over does not use up the time that DaemonSet pods have to stop") {
  App agent = daemon("agent");
  agent.served = true;
  populate({agent});
  settings.soak = 2min;
  settings.timeout = 10min;
  onNews("withdraw agent", [&] { crash(world, *world.podsOf(world.apps.at("web")).front(), 2s); });
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running,
                  "a run names the dead node that keeps an ordered StatefulSet from starting a pod") {
  populate({{.name = "queue",
             .kind = AppKind::statefulSet,
             .replicas = 3,
             .ordered = true,
             .minAvailable = Amount{2}}});
  const std::string dead = world.api.pods.at("shop/queue-0").node;
  onNews("evict queue-2", [&] { world.vms.at(dead).diedAt = world.now - nodeGracePeriod; });
  const auto result = up(large);
  CHECK(says(result, "shop/queue-0 to be Ready, since its StatefulSet starts no later pod"));
  CHECK(says(result, "kubectl delete node " + dead));
  removeMachine(dead);
  world.advance(10s);
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a detached ingress pod's replacement is on a node that now leaves too") {
  populate({{"ingress"}});
  bindBalancer(true);
  settings.maxSurge = {3};
  settings.overrides = {{.workload = "ingress", .allowGap = true}};
  CHECK_FALSE(up(large, killedAt("pod ingress")));
  world.advance(10s);
  const PoolSpec medium = poolOf(3, "medium");
  CHECK(up(medium));
  expectConverged(medium);
}

TEST_CASE_FIXTURE(Running, "no pod stops in the hope of an autoscaler that is at its maximum") {
  App big{"big", AppKind::statefulSet, 3};
  big.spec.requests = {{"cpu", 2000}};
  populate({big});
  App filler{"filler", AppKind::deployment, 3};
  filler.spec.requests = {{"cpu", 3000}};
  const auto isCordoned = [](const auto& entry) { return entry.second.unschedulable; };
  when([&] { return std::ranges::count_if(world.api.nodes, isCordoned) == 3; },
       [&] { deploy(world, filler); });
  PoolSpec atMaximum = large;
  atMaximum.maxSize = 3;
  settings.pauseOnFailure = true;
  CHECK(says(up(atMaximum), "a node with room for shop/big"));
  CHECK(std::ranges::count(world.podsOf(big), true, &Pod::ready) == 3);
}

TEST_CASE_FIXTURE(Running, "an undo finds detached pods on the nodes that stay") {
  CHECK_FALSE(up(large, killedAt(detach)));
  REQUIRE(anyDetached());
  CHECK(undo());
  expectConverged(small);
}

TEST_CASE_FIXTURE(Running, "a ReplicaSet has not yet dropped the surplus that reattaching made") {
  // Ctrl-C at each moment from the first surge to its eviction.
  for (Duration after = 6s; after < 14s; after += 700ms) {
    CHECK_FALSE(up(large, {.end = Mishaps::End::cancel, .endAfter = after, .watchLag = 900ms}));
    CHECK(up(small, {.watchLag = 900ms}));
    expectConverged(small);
  }
}

TEST_CASE_FIXTURE(Running,
                  "a flapping pod's budget is seen to allow an eviction before the pod is seen ready") {
  populate({{.name = "guarded", .replicas = 2, .maxUnavailable = Amount{1}}});
  for (int run = 0; run < 20; ++run) {
    CHECK(says(up(poolOf(3, flaw::podsCrash), {.watchLag = 900ms}), "Rolled back"));
    expectConverged(small);
  }
}

TEST_CASE_FIXTURE(Running, "a run that finds the old pool deleted says that the pool was replaced") {
  CHECK_FALSE(up(large, killedAt(": delete")));
  world.advance(10s);
  CHECK(up(large));
  CHECK(record().history.back().message.starts_with("Replaced the pool blue-green"));
}

TEST_CASE_FIXTURE(Running, "a refusal keeps its blockers when a killed run's pod cannot go back") {
  CHECK_FALSE(up(large, killedAt(detach)));
  world.advance(10s);
  addLocalVolume(world, "data", cordonedNode());
  const auto refused = up(large, {.unanswered = "pod web", .controllerLag = 1s});
  CHECK(says(refused, "[local-volume]"));
  CHECK(says(refused, "Pods may still be detached"));
}

TEST_CASE_FIXTURE(Running, "an undo finds only the new pool, which still has its suffix") {
  CHECK_FALSE(up(large, killedAt(": delete")));
  // The state learns of the new pool from a run that stops early.
  CHECK_FALSE(up(large, {.end = Mishaps::End::cancel, .endAfter = 1s}));
  std::ignore = undo();
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "rolling with no surge gets its nodes back once another pool's run has ended") {
  witness.severalLineages = true;
  REQUIRE(up(poolOf(1, "small", "extra")));
  settings.strategy = Strategy::rolling;
  settings.maxSurge = {0};
  together([&] { CHECK(destroy({}, "extra")); }, 100ms, [&] { CHECK(up(large)); });
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a later batch's node gets its topology label back once it takes pods again") {
  App spread{"spread", AppKind::deployment, 4};
  spread.spec.spread = {{Selector::of({{"app", "spread"}}), {}, "kubernetes.io/hostname"}};
  populate({spread});
  settings.strategy = Strategy::rolling;
  settings.maxSurge = {0};
  // The run hides it while it has cordoned the node for another pool's run.
  onNews("pod spread", [&] {
    for (auto& [name, node] : world.api.nodes) {
      NodeMarks marks = NodeMarks::of(node);
      if (!marks.outdated || marks.leaving) continue;
      marks.hiddenLabels["kubernetes.io/hostname"] = name;
      edit(node, patchToward(node, markedBy(node), marks).value());
      world.publishNode(name);
    }
  });
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a slow pod gets all of readyTimeout once the old nodes stop keeping it Pending") {
  App slow{.name = "slow", .replicas = 4, .startTime = 35s};
  slow.spec.spread = {{Selector::of({{"app", "slow"}}), {}, "kubernetes.io/hostname"}};
  populate({slow});
  // While they run, their nodes keep the label that the spread counts.
  for (const char* name : {"job1", "job2", "job3"})
    deploy(world, {.name = name, .kind = AppKind::job, .runTime = 4min});
  world.advance(5s);
  settings.timeout = 10min;
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE("a pod that follows the first one to be evicted is not stranded when the kubelet puts that back") {
  for (Duration offset = 0s; offset < 10s; offset += 1s) {
    Simulation sim(1);
    REQUIRE(sim.up(poolOf(3, "small")));
    App follower{.name = "follower"};
    follower.spec.affinity = {
        {Selector::of({{"app", "leader"}}), {}, std::nullopt, "kubernetes.io/hostname"}};
    sim.settings.trafficDelay = 6s;
    sim.populate({{.name = "leader", .kind = AppKind::statefulSet, .replicas = 2, .served = true}, follower});
    sim.world.advance(offset);
    CHECK(sim.up(poolOf(3, "large")));
    CHECK(join(sim.witness.complaints(), "\n") == "");
  }
}

TEST_CASE_FIXTURE(Running, "one pool's cordoned nodes do not hold back the spread pods of another's run") {
  witness.severalLineages = true;
  REQUIRE(up(poolOf(3, "small", "extra")));
  App spread{"spread", AppKind::statefulSet, 3};
  spread.spec.spread = {{Selector::of({{"app", "spread"}}), {}, "kubernetes.io/hostname"}};
  populate({spread});
  addForeignNodes(1);
  world.advance(6s);
  settings.soak = 2min;
  together([&] { CHECK(destroy()); }, 1s, [&] { CHECK(destroy({}, "extra")); });
  expectDestroyed();
}

}  // namespace
}  // namespace snp::sim
