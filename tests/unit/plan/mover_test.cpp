#include "plan/moving/mover.h"

#include <doctest/doctest.h>

#include "moving.h"

namespace snp {
namespace {

TEST_CASE_FIXTURE(Moving, "readyTimeout runs from when a pod is detached, not from when that is planned") {
  build::deployment(snapshot, "web", {"old"});
  REQUIRE(count<Detach>(next()) == 1);
  CHECK_FALSE(next(2 * settings.readyTimeout).failure);

  build::detach(snapshot.pods.at("shop/web-0"));
  CHECK_FALSE(next().failure);
  CHECK_FALSE(next(settings.readyTimeout - 1s).failure);
  CHECK(next(1s).failure);
}

TEST_CASE_FIXTURE(Moving, "quota that a planned surge will use and free is no reason to evict") {
  build::deployment(snapshot, "cart", {"old"});
  build::deployment(snapshot, "web", {"old", "new"});
  snapshot.quotas["shop/few"] = {.ns = "shop", .name = "few", .hard = {{"pods", 4}}, .used = {{"pods", 3}}};
  REQUIRE(count<Detach>(next()) == 1);
  CHECK(count<Evict>(next(1min)) == 0);
}

TEST_CASE_FIXTURE(Moving, "only an eviction that was asked for spends its budget's status") {
  build::statefulSet(snapshot, "db", {"old", "old"});
  Budget& budget = build::budget(snapshot, "db");
  budget.maxUnavailable = {1};
  budget.resourceVersion = "7";
  REQUIRE(count<Evict>(next()) == 1);
  const Step again = next();
  REQUIRE(count<Evict>(again) == 1);

  apply(again.actions.front());
  CHECK(count<Evict>(next()) == 0);
}

TEST_CASE_FIXTURE(Moving, "an unready pod is evicted only at the version that was seen unready") {
  build::statefulSet(snapshot, "db", {"old"});
  Pod& pod = snapshot.pods.at("shop/db-0");
  pod.resourceVersion = "7";
  settings.requireZeroDowntime = false;
  CHECK(std::get<Evict>(next().actions.at(0)).atVersion == "");
  pod.ready = false;
  CHECK(next().actions.empty());
  CHECK(std::get<Evict>(next(30s).actions.at(0)).atVersion == "7");
}

TEST_CASE_FIXTURE(Moving, "pods that lapse while a peer moves wait for their turn") {
  build::statefulSet(snapshot, "db", {"old", "old", "old"});
  apply(next().actions.at(0));
  snapshot.pods.at("shop/db-2").node = "new";
  for (auto& [key, pod] : snapshot.pods) pod.ready = false;
  CHECK(next().actions.empty());
  CHECK(next(1min).actions.empty());
  snapshot.pods.at("shop/db-2").ready = true;
  CHECK(count<Evict>(next()) == 1);
}

TEST_CASE_FIXTURE(Moving,
                  "a refusal that only the run meets makes it fall back, or stop with the server's words") {
  build::deployment(snapshot, "web", {"old", "old"});
  const Action detach = next().actions.at(0);
  SUBCASE("of the labels") {
    apply(detach, {ActionOutcome::Kind::patchRefused, "no"});
    CHECK(std::get<Evict>(next().actions.at(0)).replacement.has_value());
  }
  SUBCASE("of the replacement") {
    apply(detach, {.kind = ActionOutcome::Kind::replacementRefused,
                   .problem = problemOf({DryRunAnswer::Kind::refused, "violates PodSecurity"}, false)});
    CHECK(next().actions.empty());
    CHECK(next(31s).failure.value_or(Error{}).message.find("violates PodSecurity") != std::string::npos);
  }
}

TEST_CASE_FIXTURE(Moving,
                  "only a lone replacement that fails nothing but its probe gets the hint about locks") {
  build::deployment(snapshot, "web", {"old", "new"}).replicas = 1;
  build::detach(snapshot.pods.at("shop/web-0"));
  Pod& replacement = snapshot.pods.at("shop/web-1");
  replacement.ready = false;
  const auto hints = [&] { return next().waits.at(0).wayOn.find("leader lock") != std::string::npos; };
  CHECK(hints());
  SUBCASE("it is still being created") {
    replacement.phase = PodPhase::pending;
  }
  SUBCASE("it is ready, and settles") {
    settings.settle = 1min;
    replacement.ready = true;
  }
  SUBCASE("it is an ingress") {
    build::service(snapshot, "web").loadBalancer = true;
  }
  CHECK_FALSE(hints());
}

TEST_CASE_FIXTURE(Moving, "a budget that holds an unready pod is named, however late it first refuses") {
  build::statefulSet(snapshot, "db", {"old"});
  next();
  Pod& pod = snapshot.pods.at("shop/db-0");
  pod.ready = false;
  next();
  next(1min);
  apply(Evict{PodName::of(pod)}, {ActionOutcome::Kind::refusedByBudget, "none allowed"});
  next();
  CHECK_FALSE(next(settings.readyTimeout - 1s).failure);
  CHECK(next(1s).failure.value_or(Error{}).message.find("AlwaysAllow") != std::string::npos);
}

TEST_CASE_FIXTURE(Moving, "a budget that holds an unready pod gets its time again once a peer is ready") {
  build::statefulSet(snapshot, "db", {"new", "old"});
  Pod& peer = snapshot.pods.at("shop/db-0");
  Pod& held = snapshot.pods.at("shop/db-1");
  peer.ready = held.ready = false;
  next();
  apply(Evict{PodName::of(held)}, {ActionOutcome::Kind::refusedByBudget, "none allowed"});
  next();
  REQUIRE_FALSE(next(settings.readyTimeout - 1s).failure);
  peer.ready = true;
  CHECK_FALSE(next(2s).failure);
  CHECK(next(settings.readyTimeout).failure);
}

TEST_CASE_FIXTURE(Moving, "a node-bound pod has to go until one has been evicted from its node") {
  next();
  Pod& pod = build::pod(snapshot, "manager", "old", {.nodeSelector = {{keys::hostname, "old"}}});
  pod.controller = {"example.com/v1", "Manager", "manager", "uid-manager"};
  REQUIRE(count<Evict>(next()) == 1);
  const Step again = next();
  REQUIRE(count<Evict>(again) == 1);

  apply(again.actions.front());
  pod.uid = "uid-successor";
  CHECK(next().remaining() == 0);
}

TEST_CASE_FIXTURE(Moving, "planning to rebalance a pod again uses up no attempt") {
  build::node(snapshot, "other");
  build::deployment(snapshot, "web", {"old", "new", "new"},
                    {.spread = {{build::app("web"), {}, keys::hostname, 1, 1, true, true}}});
  next();
  snapshot.pods.at("shop/web-0").node = "new";
  for (int step = 0; step < 5; ++step) CHECK(count<Detach>(next()) == 1);
}

TEST_CASE_FIXTURE(Moving, "an owner that no longer wants a pod is not waited for") {
  build::podsOf(snapshot, "queue", {"example.com/v1", "Queue", "queue", "uid-queue"}, {"old", "new"}, {});
  next();
  snapshot.pods.erase("shop/queue-0");
  next();
  const Step step = next(10s);
  REQUIRE(count<AskReplicas>(step) == 1);

  SUBCASE("it wants fewer") {
    apply(step.actions.front(), {.replicas = 1});
    CHECK(next().done());
  }
  SUBCASE("it wants as many") {
    apply(step.actions.front(), {.replicas = 2});
    const Step later = next();
    CHECK(later.actions.empty());
    CHECK(later.waits.size() == 1);
  }
}

TEST_CASE_FIXTURE(Moving,
                  "a refused eviction is asked for again after a pause, and an overtaken one at once") {
  build::statefulSet(snapshot, "db", {"old", "new"});
  const Action eviction = next().actions.at(0);
  apply(eviction, {ActionOutcome::Kind::overtaken});
  CHECK(count<Evict>(next()) == 1);
  apply(eviction, {ActionOutcome::Kind::refused, "the webhook says no"});
  const Step paused = next(4s);
  CHECK(count<Evict>(paused) == 0);
  CHECK(paused.waits.at(0).text == "the eviction of shop/db-0 to be allowed (the webhook says no)");
  CHECK(count<Evict>(next(1s)) == 1);
}

TEST_CASE_FIXTURE(Moving,
                  "a step touches no more pods than can be written at once, and the rest wait on no clock") {
  for (int index = 0; index < 10; ++index) build::node(snapshot, "new-" + std::to_string(index));
  build::deployment(snapshot, "canary", {"old", "new"});
  settings.requireZeroDowntime = false;
  for (int index = 0; index < 2 * mostWritesAtOnce; ++index) {
    const std::string name = "app-" + std::to_string(index);
    index % 4 == 0 ? build::deployment(snapshot, name, {"old"}) : build::statefulSet(snapshot, name, {"old"});
  }
  next();
  const Step step = next(2 * settings.readyTimeout);
  CHECK(count<Detach>(step) > 0);
  CHECK(count<Detach>(step) + count<Evict>(step) == mostWritesAtOnce);
  CHECK(step.lookAgainIn == 0s);
  CHECK(step.waits.empty());
}

TEST_CASE_FIXTURE(Moving,
                  "a pod that was given back to a ReplicaSet which wants none stands in for no other") {
  build::deployment(snapshot, "web", {"old", "new"}).replicas = 1;
  build::detach(snapshot.pods.at("shop/web-0"));
  snapshot.pods.at("shop/web-1").controller.reset();
  Controller& replicaSet = snapshot.controllers.at("uid-web-h1");
  replicaSet.replicas = 0;
  CHECK(count<Evict>(next()) == 0);
  replicaSet.replicas = 1;
  CHECK(count<Evict>(next()) == 1);
}

TEST_CASE_FIXTURE(Moving, "a surged Rollout's pod gets its own hash label back") {
  build::rollout(snapshot, "web", {"old"});
  Pod& pod = snapshot.pods.at("shop/web-0");
  const Labels before = pod.labels;
  const PodPatch detach = std::get<Detach>(next().actions.at(0)).patch;
  CHECK(detach.addOwner.value_or(OwnerReference{}).apiVersion == "argoproj.io/v1alpha1");
  edit(pod.labels.edit(), detach.labels);
  edit(pod.annotations, detach.annotations);
  CHECK(pod.labels == Labels{{"app", "web"}});

  drain.leaving.clear();
  edit(pod.labels.edit(), std::get<Reattach>(next().actions.at(0)).patch.labels);
  CHECK(pod.labels == before);
}

TEST_CASE_FIXTURE(Moving,
                  "a baseline that an earlier release stored for a Rollout's ReplicaSet is the Rollout's") {
  build::rollout(snapshot, "web", {"old", "new"}).routesByHash = "its Service web";
  Node& old = snapshot.nodes.at("old");
  edit(old, patchToward(old, "run", {.leaving = true, .baselines = {{"uid-web-h1", {.ready = 2}}}}).value());
  snapshot.pods.at("shop/web-1").ready = false;
  CHECK(next().actions.empty());

  snapshot.pods.at("shop/web-1").ready = true;
  CHECK(count<Evict>(next()) == 1);
  snapshot.pods.at("shop/web-0").node = "new";
  CHECK(next().done());
}

TEST_CASE_FIXTURE(Moving, "an update that has replaced a pod between two looks is not stuck") {
  build::deployment(snapshot, "web", {"old", "new", "new"}).updating = true;
  Pod& starting = snapshot.pods.at("shop/web-2");
  starting.ready = false;
  starting.createdAt = WallTime(1h);
  next();
  next(settings.readyTimeout - 1s);
  starting.uid = "uid-next";
  CHECK(next(2s).actions.empty());
  CHECK(count<Detach>(next(settings.readyTimeout)) == 1);
}

TEST_CASE_FIXTURE(Moving, "each pod that another rollout moves gets the whole readyTimeout") {
  Node& theirs = build::node(snapshot, "theirs");
  edit(theirs, patchToward(theirs, "other", {.leaving = true, .cordoned = true}).value());
  Lease& lease = snapshot.leases["safenodepool-other"] = {.holder = "someone", .duration = 15s};
  const auto later = [&](Duration duration) {
    lease.resourceVersion += "1";
    return next(duration);
  };
  build::statefulSet(snapshot, "db", {"old", "theirs", "theirs"});
  later(0s);
  const auto replace = [&](const std::string& key) {
    snapshot.pods.at(key).node = "new";
    snapshot.pods.at(key).ready = false;
  };
  replace("shop/db-2");
  later(0s);
  REQUIRE_FALSE(later(settings.readyTimeout - 1s).failure);

  snapshot.pods.at("shop/db-2").ready = true;
  replace("shop/db-1");
  CHECK_FALSE(later(2s).failure);
  CHECK(later(settings.readyTimeout).failure);
}

TEST_CASE_FIXTURE(Moving, "no move starts until another rollout can have seen which nodes we are emptying") {
  snapshot.leases["safenodepool-other"] = {.resourceVersion = "1", .holder = "someone", .duration = 15s};
  snapshot.leases.at("safenodepool-other").renewedAt = WallTime(1h);
  build::deployment(snapshot, "web", {"old"});
  CHECK(next().actions.empty());
  CHECK(next(3s).actions.empty());
  CHECK(count<Detach>(next(1s)) == 1);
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

TEST_CASE_FIXTURE(Moving, "a pod of an old ReplicaSet which wants none stands in for no other") {
  Controller& web = build::deployment(snapshot, "web", {"old", "new"});
  web.replicas = 1;
  build::detach(snapshot.pods.at("shop/web-0"));
  build::controller(snapshot, "ReplicaSet", "web-h2", 1).owner = build::referenceTo(web);
  snapshot.controllers.at("uid-web-h1").replicas = 0;
  CHECK(count<Evict>(next()) == 0);
  snapshot.controllers.at("uid-web-h1").replicas = 1;
  CHECK(count<Evict>(next()) == 1);
}

TEST_CASE_FIXTURE(Moving, "a StatefulSet has not moved while its controller has yet to act on a scale-down") {
  Controller& db = build::statefulSet(snapshot, "db", {"old", "new"});
  apply(next().actions.at(0));
  snapshot.pods.erase("shop/db-0");
  db.replicas = 1;
  ++db.generation;
  CHECK(next().waits.at(0).text == "StatefulSet shop/db to act on its last edit");
}

TEST_CASE_FIXTURE(Moving,
                  "an earlier ordinal that is stranded on a dead node gets the advice that frees it") {
  build::node(snapshot, "dead").ready = false;
  drain.leaving.insert("dead");
  build::statefulSet(snapshot, "db", {"dead", "old"}).ordered = true;
  settings.requireZeroDowntime = false;
  Pod& stranded = snapshot.pods.at("shop/db-0");
  stranded.ready = false;
  stranded.deletedAt = WallTime(30min);
  CHECK(next().waits.at(0).wayOn.ends_with("run `kubectl delete node dead`."));
}

TEST_CASE_FIXTURE(Moving, "a pod that its spread holds back keeps its time when another one gets a node") {
  build::deployment(snapshot, "web", {"old", "old", "old", "", ""},
                    {.spread = {{build::app("web"), {}, keys::hostname}}})
      .replicas = 3;
  for (const char* key : {"shop/web-0", "shop/web-1"}) build::detach(snapshot.pods.at(key));
  for (const char* key : {"shop/web-3", "shop/web-4"})
    snapshot.pods.at(key).problem = "Unschedulable: node(s) didn't match pod topology spread constraints";
  next();
  next(20s);
  snapshot.pods.at("shop/web-3").node = "new";
  next();
  CHECK(snapshot.nodes.at("old").labels.contains(keys::hostname));
  next(10s);
  CHECK_FALSE(snapshot.nodes.at("old").labels.contains(keys::hostname));
}

}  // namespace
}  // namespace snp
