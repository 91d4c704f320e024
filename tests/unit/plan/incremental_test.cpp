// A step decides again only on what has changed, and misses nothing by that.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

#include "moving.h"
#include "plan/progress.h"

namespace snp {
namespace {

std::string textOf(const Table<Workload>& workloads) {
  std::string text;
  for (const auto& [uid, workload] : workloads) {
    text += fmt::format("\n{} {} {}:", uid, workload.kind, fmt::ptr(workload.controller));
    for (const Pod* pod : workload.pods) text += fmt::format(" {}@{}", pod->name, fmt::ptr(pod));
  }
  return text;
}

// Deletes one object, or puts it in anew as a watch would.
template <class T>
void toggleOne(Table<T> Snapshot::*table, const Snapshot& all, Snapshot& snapshot, Changes& changes,
               std::mt19937& random) {
  const auto& [key, object] =
      *std::next((all.*table).begin(), static_cast<long>(random() % (all.*table).size()));
  (snapshot.*table).erase(key);
  if (random() % 3 > 0) (snapshot.*table).emplace(key, object);
  changes.note(table, key);
}

TEST_CASE("the index groups pods as a fresh grouping does, in whatever order objects come and go") {
  Snapshot all;
  build::deployment(all, "web", {"a", "b", "", "a"});
  build::detach(all.pods.at("shop/web-0"));
  all.pods.at("shop/web-1").controller.reset();
  build::rollout(all, "cart", {"a", "b"});
  build::statefulSet(all, "db", {"a", "b"});
  build::daemonSet(all, "agent", {"a", "b"});
  build::job(all, "report", {"a"});
  build::pod(all, "debug", "b");

  Snapshot snapshot;
  WorkloadIndex index(snapshot);
  // NOLINTNEXTLINE(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp): to be repeatable
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    Changes changes{.everything = round % 500 == 0};
    for (auto left = random() % 4; left > 0; --left)
      toggleOne(&Snapshot::pods, all, snapshot, changes, random);
    for (auto left = random() % 3; left > 0; --left)
      toggleOne(&Snapshot::controllers, all, snapshot, changes, random);
    index.update(changes);
    REQUIRE(textOf(Table<Workload>(index.workloads().begin(), index.workloads().end())) ==
            textOf(groupWorkloads(snapshot)));
    const auto onA =
        std::ranges::count_if(snapshot.pods, [](const auto& entry) { return entry.second.node == "a"; });
    REQUIRE(std::ssize(index.podsOn("a")) == onA);
  }
}

// Two workloads whose detached pods wait for their replacements.
struct TwoSurges : Moving {
  TwoSurges() {
    for (const std::string name : {"cart", "web"}) {
      build::deployment(snapshot, name, {"old", "new"}).replicas = 1;
      build::detach(snapshot.pods.at("shop/" + name + "-0"));
      snapshot.pods.at("shop/" + name + "-1").ready = false;
    }
    next();
  }
};

TEST_CASE_FIXTURE(TwoSurges, "a step with no change decides on nothing, and still says what is awaited") {
  const Step step = nextAfter({}, 5s);
  CHECK(step.reconsidered.empty());
  CHECK(step.remaining() == 2);
  CHECK(step.waits.at(0).elapsed == 5s);
}

TEST_CASE_FIXTURE(TwoSurges, "a step counts the pods by state, and the waits by cause") {
  build::job(snapshot, "report", {"old"});
  const Step step = next();
  const Progress progress = Progress::of(step.pods, step.waits);
  CHECK(progress.podsText() == "1 waiting, 2 surging");
  CHECK(progress.causesText() == "2 for replacements, 1 for pods to end");
}

TEST_CASE_FIXTURE(TwoSurges, "a pod's change brings up its own workload alone") {
  snapshot.pods.at("shop/web-1").problem = "ContainerCreating";
  CHECK(nextAfter({.pods = {"shop/web-1"}}).reconsidered == Names{"uid-web"});
}

TEST_CASE_FIXTURE(TwoSurges, "a wait runs out with no change at all") {
  CHECK_FALSE(nextAfter({}, settings.readyTimeout - 1s).failure);
  CHECK(nextAfter({}, 1s).failure);
}

TEST_CASE_FIXTURE(Moving, "a budget's change brings up the workloads under it") {
  build::statefulSet(snapshot, "db", {"old", "new"});
  Budget& budget = build::budget(snapshot, "db");
  budget.maxUnavailable = {1};
  budget.resourceVersion = "1";
  budget.disruptionsAllowed = 0;
  REQUIRE(next().actions.empty());
  budget.disruptionsAllowed = 1;
  CHECK(count<Evict>(nextAfter({.budgets = {"shop/db"}})) == 1);
}

TEST_CASE_FIXTURE(Moving, "a new budget or Service is heeded at once") {
  build::deployment(snapshot, "web", {"old", "new"});
  REQUIRE(count<Detach>(next()) == 1);
  SUBCASE("budget") {
    build::budget(snapshot, "web").maxUnavailable = {0};
    CHECK(nextAfter({.budgets = {"shop/web"}}).actions.empty());
  }
  SUBCASE("Service") {
    build::service(snapshot, "web").selector[keys::templateHash] = "h1";
    CHECK(count<Withdraw>(nextAfter({.namespaces = {"shop"}})) == 1);
  }
}

TEST_CASE_FIXTURE(Moving, "room that another pod frees brings up the workload that lacked it") {
  build::statefulSet(snapshot, "db", {"old", "new"}, build::requesting(1500));
  build::job(snapshot, "report", {"new"}, build::requesting(2000));
  REQUIRE(next().actions.empty());
  snapshot.pods.erase("shop/report-0");
  CHECK(count<Evict>(nextAfter({.pods = {"shop/report-0"}})) == 1);
}

TEST_CASE_FIXTURE(Moving, "a node-bound pod goes once the last ordinary pod has left its node") {
  build::pod(snapshot, "manager", "old", {.nodeSelector = {{keys::hostname, "old"}}}).controller = {
      "example.com/v1", "Manager", "manager", "uid-manager"};
  build::statefulSet(snapshot, "db", {"old", "new"}).replicas = 1;
  snapshot.pods.at("shop/db-0").deletedAt = WallTime(2h);
  REQUIRE(next().actions.empty());
  snapshot.pods.erase("shop/db-0");
  CHECK(nextAfter({.pods = {"shop/db-0"}}).lookAgainIn == 0s);
  CHECK(count<Evict>(nextAfter({}, 0s)) == 1);
}

TEST_CASE_FIXTURE(Moving, "each workload gets its turn, though a step takes only a few") {
  for (int index = 0; index < 20; ++index) build::node(snapshot, "new-" + std::to_string(index));
  constexpr int workloads = 5 * mostWritesAtOnce;
  for (int index = 0; index < workloads; ++index)
    build::deployment(snapshot, "app" + std::to_string(index), {"old"});
  int detached = 0;
  for (Step step = next(); !step.actions.empty();) {
    Changes written;
    for (const Action& action : step.actions) {
      const std::string key = std::get<Detach>(action).patch.pod.key();
      build::detach(snapshot.pods.at(key));
      apply(action);
      written.pods.insert(key);
      ++detached;
    }
    step = nextAfter(written);
  }
  CHECK(detached == workloads);
}

TEST_CASE_FIXTURE(Moving, "the workload with the most pods to move is first in line") {
  for (int index = 0; index < 20; ++index) build::node(snapshot, "new-" + std::to_string(index));
  for (int index = 0; index < mostWritesAtOnce; ++index)
    build::deployment(snapshot, "app" + std::to_string(index), {"old"});
  build::deployment(snapshot, "web", {"old", "old"});
  CHECK(std::get<Detach>(next().actions.at(0)).workload == "uid-web");
}

TEST_CASE_FIXTURE(Moving, "a surge starts though replaced pods would take all of a step's writes") {
  for (int index = 0; index < mostWritesAtOnce; ++index)
    build::deployment(snapshot, "app" + std::to_string(index), {"old", "new"}).replicas = 1;
  for (int index = 0; index < mostWritesAtOnce; ++index)
    build::detach(snapshot.pods.at("shop/app" + std::to_string(index) + "-0"));
  build::deployment(snapshot, "web", {"old"});
  const Step step = next();
  CHECK(count<Evict>(step) == mostWritesAtOnce);
  CHECK(count<Detach>(step) == 1);
}

TEST_CASE_FIXTURE(Moving, "no node gets more starting pods than it may, however many other nodes there are") {
  for (int index = 0; index < 20; ++index) build::node(snapshot, "other-" + std::to_string(index), "b");
  const PodSpec inZoneA{.nodeSelector = {{keys::zone, "a"}}};
  build::deployment(snapshot, "big", std::vector<std::string>(30, "old"), inZoneA).maxSurge = {30};
  markRehearsed("big");
  CHECK(count<Detach>(next()) == mostStartingPerNode);

  build::deployment(snapshot, "slow", std::vector<std::string>(mostStartingPerNode, "new"));
  for (int index = 0; index < mostStartingPerNode; ++index) {
    Pod& pod = snapshot.pods.at("shop/slow-" + std::to_string(index));
    pod.ready = false;
  }
  build::pod(snapshot, "slow-old", "old").controller = snapshot.pods.at("shop/slow-0").controller;
  REQUIRE(count<Detach>(next()) == 0);

  SUBCASE("one turns ready") {
    snapshot.pods.at("shop/slow-0").ready = true;
    const Step first = nextAfter({.pods = {"shop/slow-0"}});
    CHECK(count<Detach>(count<Detach>(first) > 0 ? first : nextAfter({}, 0s)) == 1);
  }
  SUBCASE("pods that cannot run there go on") {
    build::deployment(snapshot, "web", {"old"}, {.nodeSelector = {{keys::zone, "b"}}});
    CHECK(count<Detach>(next()) == 1);
  }
}

}  // namespace
}  // namespace snp
