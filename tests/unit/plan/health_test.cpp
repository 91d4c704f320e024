#include <doctest/doctest.h>

#include "builders.h"
#include "plan/health/node_liveness.h"
#include "plan/health/pod_health.h"
#include "plan/health/soak.h"

namespace snp {
namespace {

constexpr auto pass = GateAnswer::Verdict::pass;
constexpr auto unhealthy = GateAnswer::Verdict::unhealthy;

// A workload whose pods have all moved to the node "new", at the start of the soak.
struct Soaking {
  explicit Soaking(int replicas = 1) {
    build::node(snapshot, "new");
    build::deployment(snapshot, "web", std::vector<std::string>(replicas, "new"));
    for (const auto& [key, pod] : snapshot.pods) web().pods.push_back(&pod);
    check(health);
    health.soakBegins(now);
  }

  MovedWorkload& web() { return workloads.at("uid-web"); }
  Pod& pod(int index) { return snapshot.pods.at(fmt::format("shop/web-{}", index)); }
  GateAnswer::Verdict check(Gate& gate, Duration later = 0s) {
    now += later;
    return answerOf(gate).verdict;
  }
  GateAnswer answerOf(Gate& gate) const {
    NodeIndex nodes(snapshot);
    nodes.update({.everything = true}, drain);
    return gate.check({snapshot, drain, nodes, workloads, reconsidered, now});
  }

  Snapshot snapshot;
  Drain drain{.arrivals = {"new"}};
  HashTable<MovedWorkload> workloads{{"uid-web", {"uid-web", "shop/web"}}};
  Names reconsidered{"uid-web"};
  Instant now{1h};
  PodHealth health{10min};
};

TEST_CASE("restarts are held against how the workload behaved before") {
  struct Case {
    int replicas, podsThatRestart, times, usualPerDay;
    GateAnswer::Verdict verdict;
  };
  constexpr int everyHalfMinute = 2880;
  for (const Case& c : std::vector<Case>{{40, 1, 1, 0, pass},
                                         {40, 7, 1, 0, pass},
                                         {40, 8, 1, 0, unhealthy},
                                         {40, 1, 2, 0, unhealthy},
                                         {3, 1, 1, 0, pass},
                                         {3, 2, 1, 0, unhealthy},
                                         {1, 1, 1, 0, pass},
                                         {1, 1, 2, 0, unhealthy},
                                         {1, 1, 5, everyHalfMinute, pass},
                                         {40, 40, 5, everyHalfMinute, pass},
                                         {1, 1, 2, 3, unhealthy}}) {
    Soaking soak(c.replicas);
    soak.web().baseline.restartsPerDay = c.usualPerDay;
    GateAnswer::Verdict verdict = pass;
    for (int time = 0; time < c.times && verdict == pass; ++time) {
      for (int index = 0; index < c.podsThatRestart; ++index) ++soak.pod(index).restarts;
      verdict = soak.check(soak.health, 30s);
    }
    INFO(c.podsThatRestart, " of ", c.replicas, " restart ", c.times, " times");
    CHECK(verdict == c.verdict);
    if (verdict == pass) CHECK(soak.health.hiccup().has_value() == (c.usualPerDay == 0));
  }
}

TEST_CASE_FIXTURE(Soaking, "a pod that flaps fails the soak, unless it flapped as much before") {
  auto expected = pass;
  SUBCASE("steady before") {
    expected = unhealthy;
  }
  SUBCASE("ignoreHealth") {
    web().healthCounts = false;
  }
  SUBCASE("flapping before") {
    const WallTime wallNow(100h);
    const Pod before{.readySince = wallNow - 8s, .startedAt = wallNow - 24h};
    noteBehaviour(web().baseline, {&before}, wallNow);
  }
  auto verdict = pass;
  for (int lapse = 0; lapse < 3; ++lapse) {
    pod(0).ready = true;
    check(health, 8s);
    pod(0).ready = false;
    verdict = check(health, 2s);
  }
  CHECK(verdict == expected);
}

TEST_CASE_FIXTURE(Soaking, "a lone replica that its kubelet keeps ending fails the soak") {
  for (const auto expected : {pass, unhealthy}) {
    pod(0).phase = PodPhase::failed;
    web().pods.clear();
    CHECK(check(health, 5s) == expected);
    pod(0).phase = PodPhase::running;
    pod(0).uid += "-next";
    web().pods = {&pod(0)};
    check(health);
  }
}

TEST_CASE_FIXTURE(Soaking,
                  "a new node that stays down fails the soak, whatever the workload's health counts for") {
  web().healthCounts = false;
  snapshot.nodes.at("new").ready = false;
  CHECK(check(health) == pass);
  reconsidered.clear();
  CHECK(check(health, 30s) == unhealthy);
}

TEST_CASE_FIXTURE(Soaking, "only a heartbeat after the soak shows that a node is alive") {
  NodeLiveness liveness;
  liveness.requireHeartbeatAfter(now);
  Table<Lease> leases{{"new", {.duration = 40s}}};
  liveness.observe(leases, now, {});
  CHECK(check(liveness) == GateAnswer::Verdict::wait);
  SUBCASE("it comes, and then goes stale") {
    // The kubelet's clock does not matter.
    leases.at("new").renewedAt += 10s;
    liveness.observe(leases, now + 1s, WallTime(1000h));
    CHECK(check(liveness, 1s) == pass);
    CHECK(check(liveness, 20s) == GateAnswer::Verdict::wait);
  }
  SUBCASE("it does not come") {
    CHECK_MESSAGE(check(liveness, nodeMonitorTime) == GateAnswer::Verdict::wait, "no list shows that yet");
    liveness.observe(leases, now, {});
    CHECK(check(liveness) == unhealthy);
  }
}

TEST_CASE_FIXTURE(Soaking,
                  "with no Lease to read, a node must stay Ready until Kubernetes would have noticed") {
  NodeLiveness liveness;
  liveness.requireHeartbeatAfter(now);
  CHECK(check(liveness, nodeMonitorTime - 1s) == GateAnswer::Verdict::wait);
  CHECK(check(liveness, 1s) == pass);
}

TEST_CASE_FIXTURE(Soaking,
                  "hiccups start the soak over only a few times, and its wait names the last cause") {
  Soak soak;
  int startsOver = 0;
  for (int hiccup = 0; hiccup < 10; ++hiccup) {
    soak.begin(1min, now);
    startsOver += soak.startOverForHiccup("shop/web-0 restarted") ? 1 : 0;
  }
  CHECK(startsOver == 3);
  CHECK(answerOf(soak).wait.wayOn == "It last started over since shop/web-0 restarted.");
  CHECK(check(soak, 1min) == pass);
}

}  // namespace
}  // namespace snp
