#include "plan/moving/mover.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "builders.h"
#include "patching.h"

namespace snp {
namespace {

// A caller that marks the nodes and never gets round to the rest of a step, as behind a slow API server.
struct Backlog {
  Backlog() {
    build::node(snapshot, "old");
    build::node(snapshot, "new");
    settings.settle = 0s;
  }

  Step next(Duration later = 100ms) {
    elapsed += later;
    for (;;) {
      Step step = mover.next(snapshot, drain, Instant(1h + elapsed), WallTime(1h + elapsed));
      if (count<NodePatch>(step) == 0) return step;
      for (const auto& action : step.actions) {
        if (const auto* patch = std::get_if<NodePatch>(&action)) edit(snapshot.nodes.at(patch->name), *patch);
      }
    }
  }

  template <class Kind>
  static std::ptrdiff_t count(const Step& step) {
    return std::ranges::count_if(step.actions,
                                 [](const Action& action) { return std::holds_alternative<Kind>(action); });
  }

  Snapshot snapshot;
  RolloutSettings settings;
  Drain drain{.lineage = "run", .leaving = {"old"}, .arrivals = {"new"}};
  Mover mover{settings, "run"};
  Duration elapsed = 0s;
};

TEST_CASE_FIXTURE(Backlog, "readyTimeout runs from when a pod is detached, not from when that is planned") {
  build::deployment(snapshot, "web", {"old"});
  REQUIRE(count<Detach>(next()) == 1);
  CHECK_FALSE(next(2 * settings.readyTimeout).failure);

  build::detach(snapshot.pods.at("shop/web-0"));
  CHECK_FALSE(next().failure);
  CHECK_FALSE(next(settings.readyTimeout - 1s).failure);
  CHECK(next(1s).failure);
}

TEST_CASE_FIXTURE(Backlog, "quota that a planned surge will use and free is no reason to evict") {
  build::deployment(snapshot, "cart", {"old"});
  build::deployment(snapshot, "web", {"old", "new"});
  snapshot.quotas["shop/few"] = {.ns = "shop", .name = "few", .hard = {{"pods", 4}}, .used = {{"pods", 3}}};
  REQUIRE(count<Detach>(next()) == 1);
  CHECK(count<Evict>(next(1min)) == 0);
}

TEST_CASE_FIXTURE(Backlog, "only an eviction that was asked for spends its budget's status") {
  build::statefulSet(snapshot, "db", {"old", "old"});
  Budget& budget = build::budget(snapshot, "db");
  budget.maxUnavailable = {1};
  budget.resourceVersion = "7";
  REQUIRE(count<Evict>(next()) == 1);
  const Step again = next();
  REQUIRE(count<Evict>(again) == 1);

  mover.evictionStarted(std::get<Evict>(again.actions.front()).pod);
  CHECK(count<Evict>(next()) == 0);
}

TEST_CASE_FIXTURE(Backlog, "an unready pod is evicted only at the version that was seen unready") {
  build::statefulSet(snapshot, "db", {"old"});
  Pod& pod = snapshot.pods.at("shop/db-0");
  pod.resourceVersion = "7";
  CHECK(std::get<Evict>(next().actions.at(0)).atVersion == "");
  pod.ready = false;
  CHECK(std::get<Evict>(next().actions.at(0)).atVersion == "7");
}

TEST_CASE_FIXTURE(Backlog, "a budget that holds an unready pod is named, however late it first refuses") {
  build::statefulSet(snapshot, "db", {"old"});
  next();
  Pod& pod = snapshot.pods.at("shop/db-0");
  pod.ready = false;
  next();
  next(1min);
  mover.evictionRefused(PodName::of(pod), "none allowed", true, Instant(1h + elapsed));
  next();
  CHECK_FALSE(next(settings.readyTimeout - 1s).failure);
  CHECK(next(1s).failure.value_or(Error{}).message.find("AlwaysAllow") != std::string::npos);
}

TEST_CASE_FIXTURE(Backlog, "a node-bound pod has to go until one has been evicted from its node") {
  next();
  Pod& pod = build::pod(snapshot, "manager", "old", {.nodeSelector = {{keys::hostname, "old"}}});
  pod.controller = {"example.com/v1", "Manager", "manager", "uid-manager"};
  REQUIRE(count<Evict>(next()) == 1);
  REQUIRE(count<Evict>(next()) == 1);

  mover.evictionStarted(PodName::of(pod));
  pod.uid = "uid-successor";
  CHECK(next().remaining == 0);
}

TEST_CASE_FIXTURE(Backlog, "planning to rebalance a pod again uses up no attempt") {
  build::node(snapshot, "other");
  build::deployment(snapshot, "web", {"old", "new", "new"},
                    {.spread = {{build::app("web"), {}, keys::hostname, 1, 1, true, true}}});
  next();
  snapshot.pods.at("shop/web-0").node = "new";
  for (int step = 0; step < 5; ++step) CHECK(count<Detach>(next()) == 1);
}

TEST_CASE_FIXTURE(Backlog, "a question to an owner does not queue behind the moves") {
  build::deployment(snapshot, "web", {"old"});
  build::podsOf(snapshot, "queue", {"example.com/v1", "Queue", "queue", "uid-queue"}, {"old", "old"}, {});
  next();
  snapshot.pods.erase("shop/queue-0");
  next();
  const Step step = next(10s);
  REQUIRE(count<Detach>(step) == 1);
  CHECK(std::holds_alternative<AskReplicas>(step.actions.front()));
}

TEST_CASE(
    "another rollout counts for a moment after its Lease is released, as its last eviction may be unseen") {
  Snapshot snapshot;
  Lease& lease =
      snapshot.leases["safenodepool-other"] = {.resourceVersion = "1", .holder = "someone", .duration = 15s};
  OtherRollouts others("run");
  others.observe(snapshot, Instant(1h), {});
  lease = {.resourceVersion = "2", .duration = 15s};
  others.observe(snapshot, Instant(1h + 1s), {});
  CHECK(others.includes("other"));
  others.observe(snapshot, Instant(1h + 4s), {});
  CHECK_FALSE(others.includes("other"));
}

}  // namespace
}  // namespace snp
