// The members of a database stop one at a time, whatever their probes said when the drain began.
#include <doctest/doctest.h>

#include "moving.h"

namespace snp {
namespace {

struct Members : Moving {
  // Running, and unready where `ready` says so.
  void database(const std::vector<bool>& ready) {
    build::statefulSet(snapshot, "db", std::vector<std::string>(ready.size(), "old"));
    for (size_t index = 0; index < ready.size(); ++index) member(index).ready = ready[index];
    for (auto& [key, pod] : snapshot.pods) pod.anyContainerRuns = true;
  }

  Pod& member(size_t index) { return snapshot.pods.at(fmt::format("shop/db-{}", index)); }

  // Expects the step to evict one pod, and lets its controller start that again on the new node.
  Pod& replace(const Step& step) {
    REQUIRE(count<Evict>(step) == 1);
    apply(step.actions.front());
    const std::string key = std::get<Evict>(step.actions.front()).pod.key();
    snapshot.pods.at(key).deletedAt = WallTime(1h + elapsed);
    CHECK(next().actions.empty());
    Pod pod = snapshot.pods.extract(key).mapped();
    CHECK(next().actions.empty());
    pod.uid += "-again";
    pod.deletedAt.reset();
    pod.node = "new";
    pod.ready = false;
    Pod& replacement = snapshot.pods[key] = std::move(pod);
    CHECK(next().actions.empty());
    return replacement;
  }
};

TEST_CASE_FIXTURE(Members, "members that are all unready at the start go one at a time") {
  database({false, false, false});
  CHECK(next().actions.empty());
  Pod& first = replace(next(30s));
  CHECK(next(50s).actions.empty());
  SUBCASE("the next goes once the replacement is ready") {
    first.ready = true;
    replace(next());
  }
  SUBCASE("or once that is stuck as well") {
    replace(next(11s));
  }
  SUBCASE("but not while it finds no node") {
    first.node.clear();
    first.phase = PodPhase::pending;
    first.problem = "Unschedulable";
    CHECK(next(5min).actions.empty());
  }
  SUBCASE("but not while its image is being pulled") {
    first.phase = PodPhase::pending;
    const Step step = next(5min);
    CHECK(step.actions.empty());
    CHECK(step.waits.at(0).text == "shop/db-2 to be Ready");
  }
}

TEST_CASE_FIXTURE(Members, "an unready member goes first, and the ready ones wait for its replacement") {
  database({true, false, true});
  CHECK(next().actions.empty());
  Pod& first = replace(next(30s));
  CHECK(first.name == "db-1");
  first.ready = true;
  SUBCASE("also if that lapses before the next can go") {
    drain.paused = true;
    next();
    first.ready = false;
    drain.paused = false;
    CHECK(next().actions.empty());
    first.ready = true;
  }
  replace(next());
}

TEST_CASE_FIXTURE(Members, "members that recover on the old nodes are owed in full, and judge the new ones") {
  database({false, false, false});
  next();
  for (auto& [key, pod] : snapshot.pods) pod.ready = true;
  replace(next(5s));
  CHECK(next(settings.readyTimeout + 1s).failure.value_or(Error{}).kind == ErrorKind::unhealthy);
}

TEST_CASE_FIXTURE(Members, "unready StatefulSets behind one Service go one at a time") {
  for (const char* name : {"db", "peer"})
    build::statefulSet(snapshot, name, {"old"}).podLabels = {{"in", "db"}};
  build::service(snapshot, "db").selector = {{"in", "db"}};
  for (auto& [key, pod] : snapshot.pods) {
    pod.labels = {{"in", "db"}};
    pod.ready = false;
    pod.anyContainerRuns = true;
  }
  next();
  replace(next(30s)).ready = true;
  replace(next());
}

TEST_CASE_FIXTURE(Members, "two members on a node that stops reporting are not evicted together") {
  database({true, true, true});
  member(2).node = "new";
  drain.paused = true;
  next();
  Node& node = snapshot.nodes.at("old");
  node.ready = member(0).ready = member(1).ready = drain.paused = false;
  node.silent = true;
  CHECK(next().actions.empty());
  REQUIRE(count<Evict>(next(30s)) == 1);
  member(1).deletedAt = WallTime(1h + elapsed);
  CHECK(next(4min).actions.empty());
  CHECK(count<Evict>(next(30s)) == 1);
}

TEST_CASE_FIXTURE(Members, "a member that an earlier run has evicted is waited for while it has no pod") {
  database({true, true, false});
  member(2).deletedAt = WallTime(1h);
  CHECK(next().actions.empty());
  snapshot.pods.erase("shop/db-2");
  CHECK(next().actions.empty());
}

TEST_CASE_FIXTURE(Members, "a member that was gone before the run began is waited for, up to readyTimeout") {
  database({true, true, false});
  snapshot.pods.erase("shop/db-2");
  CHECK(next().actions.empty());
  CHECK(next(settings.readyTimeout - 1s).actions.empty());
  CHECK(count<Evict>(next(2s)) == 1);
}

TEST_CASE_FIXTURE(Members, "a member that a scale-down is about to take stands in for no other") {
  database({true, true, true});
  member(2).node = "new";
  Pod& second = replace(next());
  for (auto& [uid, controller] : snapshot.controllers) controller.replicas = 2;
  CHECK(next(5s).actions.empty());
  second.ready = true;
  next();
  CHECK(count<Evict>(next(5s)) == 1);
}

TEST_CASE_FIXTURE(Members, "members that have restarted before go back one at a time") {
  database({false, false, false});
  for (auto& [key, pod] : snapshot.pods) pod.restarts = 1;
  drain.goingBack = true;
  replace(next());
}

TEST_CASE_FIXTURE(Moving, "unready pods that hold nothing go together, once they have had time to recover") {
  build::deployment(snapshot, "web", {"old", "old"});
  for (auto& [key, pod] : snapshot.pods) {
    pod.ready = false;
    pod.anyContainerRuns = true;
  }
  SUBCASE("they have just turned unready") {
    CHECK(next().actions.empty());
    CHECK(count<Evict>(next(30s)) == 2);
  }
  SUBCASE("they have been unready for long") {
    for (auto& [key, pod] : snapshot.pods) pod.unreadySince = WallTime(0s);
    CHECK(count<Evict>(next()) == 2);
  }
}

}  // namespace
}  // namespace snp
