// How a pod is taken out of its Services, and what the preview says where it cannot be.
#include <doctest/doctest.h>

#include "base/text.h"
#include "model/withdrawal.h"
#include "plan/traffic/endpoints.h"
#include "served.h"

namespace snp {
namespace {

void addPolicy(Served& served, const Selector& pods) {
  served.snapshot.networkPolicies["shop/policy"] = {.ns = "shop", .name = "policy", .pods = pods};
}

TEST_CASE_FIXTURE(Served, "no surge starts that could not finish without failed requests") {
  build::deployment(snapshot, "web", {"old"});
  service().localTraffic = true;
  CHECK(count<Detach>(next(100ms)) == 0);
  settings.overrides = {{.workload = "web", .allowGap = true}};
  CHECK(count<Detach>(next(100ms)) == 1);
}

TEST_CASE("the way to withdraw a pod, and the preview's word on it") {
  struct Row {
    const char* name;
    void (*arrange)(Served&);
    const char* action;
    const char* finding = "";
  };
  const std::vector<Row> rows{
      {"a surged pod turns unready", [](Served& s) { s.midSurge(); }, "unready"},
      {"so does a StatefulSet's", [](Served& s) { s.pair(); }, "unready"},
      {"and so does one whose hook covers the delay", [](Served& s) { s.pair({.preStopSleep = 3s}); },
       "unready"},
      {"such a hook does where no withdrawal is possible",
       [](Served& s) {
         s.pair({.preStopSleep = 3s});
         s.service().publishesUnready = true;
       },
       "evict web-0"},
      {"under the policy Local a hook has to outlast the balancer, and not just the proxies",
       [](Served& s) {
         s.pair({.gracePeriod = 2min, .preStopSleep = 3s});
         s.service().localTraffic = true;
       },
       "evict web-0", "local-traffic"},
      {"and then it does",
       [](Served& s) {
         s.pair({.gracePeriod = 2min, .preStopSleep = 1min});
         s.service().localTraffic = true;
       },
       "evict web-0"},
      {"a balancer that sends to pods ignores the condition, however little of the delay is left",
       [](Served& s) {
         s.pair({.gracePeriod = 2min, .preStopSleep = 58s});
         s.service().podTargets = true;
         s.drain.routing.deregisterDelays = {{"shop/other", 5min}};
         s.next();
         s.next(1min);
       },
       "unready", "short-withdrawal"},
      {"a data plane that resets an unready pod's connections gets a plain eviction",
       [](Served& s) {
         s.pair();
         s.drain.routing.dataPlane = {"Mesh", false, false};
       },
       "evict web-0", "resets-connections"},
      {"which a hook makes harmless",
       [](Served& s) {
         s.pair({.preStopSleep = 3s});
         s.drain.routing.dataPlane = {"Mesh", false, false};
       },
       "evict web-0"},
      {"one that resets an unlisted pod's has no label removed",
       [](Served& s) {
         s.midSurge();
         s.settings.trafficDelay = 20s;
         s.drain.routing.dataPlane = {"Mesh", true, false};
       },
       "unready", "short-withdrawal"},
      {"a pod with no Service needs nothing",
       [](Served& s) {
         s.pair();
         s.service().selector = {{"app", "other"}};
       },
       "evict web-0"},
      {"a headless Service that publishes unready pods carries no requests",
       [](Served& s) {
         s.pair();
         s.service().headless = s.service().publishesUnready = true;
       },
       "evict web-0"},
      {"a last endpoint is not withdrawn", [](Served& s) { build::statefulSet(s.snapshot, "web", {"old"}); },
       "evict web-0", "gap"},
      {"the last endpoint of one Service is withdrawn for the sake of another",
       [](Served& s) {
         s.pair();
         s.addMemberService();
       },
       "unready", "last-endpoint"},
      {"a member's own Service needs no consent",
       [](Served& s) {
         s.pair();
         s.addOwnService();
       },
       "unready"},
      {"another workload's pod behind the Service stands in",
       [](Served& s) {
         build::statefulSet(s.snapshot, "web", {"old"});
         build::pod(s.snapshot, "spare", "new").labels = {{"app", "web"}};
       },
       "unready"},
      {"for a long delay a surged pod loses a label",
       [](Served& s) {
         s.midSurge();
         s.settings.trafficDelay = 20s;
       },
       "unlabel app"},
      {"a label that a network policy uses stays",
       [](Served& s) {
         s.midSurge();
         addPolicy(s, build::app("web"));
         s.settings.trafficDelay = 20s;
       },
       "unready", "short-withdrawal"},
      {"the Service's other label goes instead",
       [](Served& s) {
         s.midSurge();
         for (Labels* labels :
              {&s.service().selector, &s.pod("web-0").labels.edit(), &s.pod("web-1").labels.edit()})
           (*labels)["tier"] = "front";
         addPolicy(s, build::app("web"));
         s.settings.trafficDelay = 20s;
       },
       "unlabel tier"},
      {"a label that a mesh's policy uses stays",
       [](Served& s) {
         s.midSurge();
         s.settings.trafficDelay = 20s;
         s.drain.routing = {.otherPolicies = R"({"matchLabels":{"app":"web"}})"};
       },
       "unready", "short-withdrawal"},
      {"a balancer's gate needs a long withdrawal, which only a label gives",
       [](Served& s) { s.midSurge({.readinessGates = {"target-health.elbv2.k8s.aws/web"}}); }, "unlabel app"},
      {"a kubelet would undo the condition of a pod with a gate",
       [](Served& s) { s.pair({.readinessGates = {"example.test/gate"}}); }, "evict web-0",
       "cannot-withdraw"},
      {"a long delay with no label to remove is cut short",
       [](Served& s) {
         s.pair();
         s.settings.trafficDelay = 20s;
       },
       "unready", "short-withdrawal"},
      {"under the policy Local a withdrawal would drop what reaches the node",
       [](Served& s) {
         s.pair();
         s.service().localTraffic = true;
       },
       "evict web-0", "short-grace"},
  };
  for (const Row& row : rows) {
    INFO(std::string(row.name));
    Served served;
    row.arrange(served);
    CHECK(served.previewed() == std::string(row.finding));
    if (!served.previewed().empty()) {
      CHECK(served.decided() == "");
      served.settings.overrides = {{.workload = "web", .allowGap = true}};
      CHECK(served.previewed() == "");
    }
    CHECK(served.decided() == std::string(row.action));
  }
}

TEST_CASE_FIXTURE(Served, "a Service that publishes unready pods does not keep a pod in its other Services") {
  pair();
  Service& member = addMemberService();
  member.publishesUnready = true;
  SUBCASE("as its last endpoint") {
    CHECK(previewed() == "last-endpoint");
  }
  SUBCASE("as one of two") {
    pod("web-1").labels.edit()["member"] = "0";
    CHECK(previewed() == "cannot-withdraw");
  }
  settings.overrides = {{.workload = "web", .allowGap = true}};
  CHECK(decided() == "unready");
  withdraw("web-0");
  CHECK(decided() == "");
  CHECK(decided(3s) == "evict web-0");
}

TEST_CASE_FIXTURE(Served, "a withdrawn pod is evicted after the delay, less its own hook") {
  pair({.preStopSleep = 1s});
  withdraw("web-0");
  CHECK(decided() == "");
  CHECK(decided(1900ms) == "");
  CHECK(decided() == "evict web-0");
}

TEST_CASE_FIXTURE(Served, "the delay starts only once no slice lists the pod") {
  pair();
  list({"web-0", "web-1"});
  withdraw("web-0");
  CHECK(decided() == "");
  CHECK(next(1min).waits.at(0).text == "the EndpointSlices to drop shop/web-0");
  list({"web-1"});
  CHECK(nextAfter({.endpoints = {"shop/web"}}).actions.empty());
  CHECK(decided(2900ms) == "");
  CHECK(decided() == "evict web-0");
}

TEST_CASE_FIXTURE(Served, "a replacement counts only from when a slice lists it") {
  settings.settle = 2s;
  midSurge();
  list({"web-0"});
  CHECK(decided() == "");
  CHECK(next(1min).waits.at(0).cause == "EndpointSlices");
  list({"web-0", "web-1"});
  CHECK(decided() == "");
  CHECK(decided(2s) == "unready");
}

TEST_CASE_FIXTURE(Served, "no pod is withdrawn or evicted until the proxies can have watched again") {
  pair();
  drain.proxiesLagUntil = Instant(1h + 30s);
  SUBCASE("it is ready") {
    CHECK(decided(29s) == "");
    CHECK(decided(1s) == "unready");
  }
  SUBCASE("it is withdrawn") {
    withdraw("web-0");
    CHECK(decided() == "");
    CHECK(decided(32s) == "");
    CHECK(decided(1s) == "evict web-0");
  }
}

TEST_CASE_FIXTURE(Served, "a pod stays withdrawn when a scale-up's pod is seen before the scale-up") {
  midSurge();
  withdraw("web-0");
  CHECK(decided() == "");
  build::podsOf(snapshot, "extra", pod("web-1").controller.value(), {"new"}, {});
  pod("extra-0").labels = pod("web-1").labels;
  pod("extra-0").ready = false;
  CHECK(decided() == "");
  CHECK(decided(3s) == "evict web-0");
}

TEST_CASE_FIXTURE(Served, "a baseline from before a scale-down does not cancel a withdrawal") {
  midSurge();
  Controller& web = snapshot.controllers.at(Workload::of(snapshot, pod("web-1")).uid);
  Node& emptied = snapshot.nodes["emptied"] = snapshot.nodes.at("old");
  emptied.name = "emptied";
  emptied.annotations[keys::run] = drain.lineage;
  emptied.annotations[keys::baselines] = web.uid + ":2:";
  next();
  const Step step = next(5s);
  REQUIRE(count<Withdraw>(step) == 1);
  apply(step.actions.front());
  withdraw("web-0");
  web.replicas = 2;
  CHECK(decided() == "");
}

TEST_CASE_FIXTURE(Served, "a pod is given back beside a starting one only right after the last was evicted") {
  midSurge();
  drain.leaving = {"new"};
  drain.arrivals = {"old"};
  drain.goingBack = true;
  pod("web-1").ready = false;
  const Step step = next();
  REQUIRE(count<Evict>(step) == 1);
  Duration replyTime = 0s;
  SUBCASE("the reply is prompt") {}
  SUBCASE("the reply is slow") {
    replyTime = 3s;
  }
  elapsed += replyTime;
  apply(step.actions.front());
  Pod follower = pod("web-1");
  follower.name = follower.uid = "web-2";
  follower.node = "old";
  snapshot.pods.erase("shop/web-1");
  snapshot.pods["shop/web-2"] = follower;
  CHECK(decided() == (replyTime == 0s ? "other" : "evict web-2"));
}

TEST_CASE("the longer the API server was away, the later its clients are back") {
  const auto lagAfter = [](Duration outage) {
    return proxiesWatchAgainBy({Instant(), Instant(outage)}) - Instant(outage);
  };
  CHECK(lagAfter(1s) == 9600ms);
  CHECK(lagAfter(8s) == 38400ms);
  CHECK(lagAfter(1h) == 2min);
}

TEST_CASE_FIXTURE(Served, "a member stays withdrawn though its own Service has no other endpoint") {
  pair();
  addOwnService();
  withdraw("web-0");
  CHECK(decided() == "");
  CHECK(decided(3s) == "evict web-0");
}

TEST_CASE_FIXTURE(Served,
                  "a replacement with no probe gets time to listen, unless its author gives it some") {
  midSurge({.lacksProbe = true});
  SUBCASE("by default") {
    CHECK(decided() == "");
    CHECK(decided(29s) == "");
  }
  SUBCASE("with minReadySeconds") {
    snapshot.controllers.at("uid-web").minReady = 1s;
    CHECK(decided() == "");
  }
  CHECK(decided(1s) == "unready");
}

TEST_CASE_FIXTURE(Served, "a run that is ending takes the replacement out before it gives the old pod back") {
  midSurge();
  drain = {.lineage = "run", .givingBack = true, .patience = 20s};
  SUBCASE("a ready one is withdrawn") {
    const Step step = next();
    CHECK(std::get<Withdraw>(step.actions.at(0)).eviction.pod.name == "web-1");
    withdraw("web-1");
    CHECK(decided() == "");
    CHECK(decided(3s) == "evict web-1");
  }
  SUBCASE("an unready one goes only while it is unready") {
    pod("web-1").ready = false;
    pod("web-1").resourceVersion = "7";
    CHECK(std::get<Evict>(next().actions.at(0)).atVersion == "7");
  }
  pod("web-1").deletedAt = WallTime(2h);
  CHECK(count<Reattach>(next()) == 1);
}

TEST_CASE_FIXTURE(Served, "a run that is ending finishes a surge whose replacement cannot be withdrawn") {
  midSurge({.readinessGates = {"example.test/gate"}});
  drain = {.lineage = "run", .givingBack = true, .patience = 20s};
  SUBCASE("it is sound") {
    CHECK(decided() == "unlabel app");
  }
  SUBCASE("it has crashed, so both pods stay") {
    pod("web-1").restarts = 1;
    CHECK(decided() == "");
    CHECK(next(30s).done());
  }
}

TEST_CASE_FIXTURE(Served, "a budget that two workloads share is spent once, though its status lags") {
  pair();
  build::statefulSet(snapshot, "worker", {"old", "new"});
  Budget& budget = build::budget(snapshot, "web");
  budget.selector = Selector{};
  budget.maxUnavailable = {1};
  budget.desiredHealthy = 3;
  budget.resourceVersion = "7";
  const Step first = next();
  REQUIRE(first.actions.size() == 1);
  REQUIRE(count<Withdraw>(first) == 1);
  apply(first.actions.front());
  withdraw("web-0");
  budget.resourceVersion = "8";
  CHECK(decided() == "");
}

TEST_CASE_FIXTURE(Served, "the delay starts anew when the kubelet has put the pod back") {
  pair();
  withdraw("web-0");
  CHECK(decided() == "");
  pod("web-0").withdrawn = false;
  pod("web-0").ready = true;
  CHECK(decided(2s) == "unready");
  withdraw("web-0");
  CHECK(decided() == "");
  CHECK(decided(2900ms) == "");
  CHECK(decided() == "evict web-0");
}

TEST_CASE_FIXTURE(Served, "the next replacement starts during the delay, where maxSurge allows") {
  Controller& web = build::deployment(snapshot, "web", {"old", "new", "old"});
  web.replicas = 2;
  web.maxSurge = {1};
  build::detach(pod("web-0"));
  withdraw("web-0");
  CHECK(decided() == "");
  web.maxSurge = {2};
  CHECK(decided() == "detach");
}

TEST_CASE_FIXTURE(Served, "a withdrawn pod is put back when it has become the last endpoint") {
  pair();
  withdraw("web-0");
  CHECK(decided() == "");
  pod("web-1").ready = false;
  CHECK(decided() == "restore");
}

TEST_CASE_FIXTURE(Served,
                  "behind a balancer that sends to pods, a replacement counts after deregisterDelay") {
  settings.deregisterDelay = 30s;
  drain.routing.podTargetServices = {"shop/web"};
  midSurge();
  CHECK(decided() == "");
  CHECK(decided(29s) == "");
  CHECK(decided(1s) == "unlabel app");
}

TEST_CASE_FIXTURE(Served, "going back, a withdrawn pod is put back only if another is to go in its place") {
  drain.goingBack = true;
  midSurge();
  withdraw("web-0");
  std::swap(drain.leaving, drain.arrivals);
  SUBCASE("its replacement can leave") {
    CHECK(decided() == "restore");
  }
  SUBCASE("its replacement stays for now") {
    pod("web-1").annotations["safenodepool/move"] = "wait";
    CHECK(decided() == "");
    CHECK(decided(3s) == "evict web-0");
  }
}

TEST_CASE_FIXTURE(Served, "a scaling down does not undo a surge whose replacement has yet to settle") {
  settings.settle = 1min;
  midSurge();
  pod("web-0").annotations[keys::detached] = Detachment{"run", "uid-web", "uid-web-h1", "h1", 0, 2}.text();
  Controller& web = snapshot.controllers.at("uid-web");
  ++web.generation;
  CHECK(decided() == "");
  web.observedGeneration = web.generation;
  CHECK(decided() == "");
}

TEST_CASE("the note of withdrawn labels is stored as in format 1") {
  const Labels removed{{"app.kubernetes.io/name", "web"}, {"tier", ""}};
  Pod pod{.annotations = {{"safenodepool/withdrawn", "v1 app.kubernetes.io/name=web tier="}}, .ready = true};
  CHECK(withdrawalNote(removed) == pod.annotations.begin()->second);
  applyWithdrawalNote(pod);
  CHECK(pod.labels == removed);
  CHECK(pod.withdrawn);
  CHECK_FALSE(pod.ready);
}

}  // namespace
}  // namespace snp
