// Nodes leave their load balancers, and DaemonSet pods their Services, before anything stops.
#include <doctest/doctest.h>

#include "plan/removal/daemon_stopper.h"
#include "plan/removal/deregistration.h"
#include "served.h"

namespace snp {
namespace {

struct BehindBalancer : Served {
  BehindBalancer() {
    service().loadBalancer = service().localTraffic = true;
    settings.deregisterDelay = 30s;
  }

  bool isOut(const std::string& node) const { return isExcluded(snapshot.nodes.at(node)); }
};

TEST_CASE_FIXTURE(BehindBalancer,
                  "under the policy Local the node leaves its balancer before its pod is withdrawn") {
  midSurge();
  CHECK(previewed() == "");
  CHECK(decided() == "");
  CHECK_FALSE(isOut("old"));
  CHECK(decided(30s) == "");
  CHECK(isOut("old"));
  CHECK(decided(29s) == "");
  CHECK(decided(1s) == "unready");
}

TEST_CASE_FIXTURE(BehindBalancer,
                  "a node stays in the balancers while another Service has no pod elsewhere") {
  midSurge();
  build::daemonSet(snapshot, "other", {"old"});
  Service& other = build::service(snapshot, "other");
  other.loadBalancer = other.localTraffic = true;
  next();
  next(1min);
  CHECK_FALSE(isOut("old"));
  build::daemonSet(snapshot, "other", {"old", "new"});
  next();
  CHECK_FALSE(isOut("old"));
  next(30s);
  CHECK(isOut("old"));
}

TEST_CASE_FIXTURE(BehindBalancer, "pods that cannot surge lose one node at a time") {
  build::node(snapshot, "old2");
  drain.leaving.insert("old2");
  drain.goingBack = true;
  build::statefulSet(snapshot, "web", {"old", "old2", "new"});
  for (int step = 0; step < 5; ++step) next(10s);
  CHECK(isOut("old") != isOut("old2"));
}

TEST_CASE_FIXTURE(BehindBalancer, "a balancer that ignores the label takes a hook") {
  midSurge({.gracePeriod = 1min});
  drain.routing.balancersHonourExclusion = false;
  CHECK(previewed() == "local-traffic");
}

TEST_CASE_FIXTURE(BehindBalancer,
                  "a replacement is not given up for a pod whose node has left the balancer") {
  midSurge({.gracePeriod = 1min, .preStopSleep = 30s});
  snapshot.nodes.at("old").labels[keys::excludeFromBalancers] = "true";
  const NamespaceIndex namespaces(snapshot);
  const Traffic traffic(snapshot, namespaces, drain.routing, drain.balancers, settings);
  const auto workloads = groupWorkloads(snapshot);
  const Withdrawal withdrawal = traffic.choose(
      {.workload = workloads.at("uid-web"), .pod = pod("web-1"), .budgets = {}, .isSurplus = true});
  CHECK(withdrawal.risks.size() == 1);
}

TEST_CASE_FIXTURE(BehindBalancer, "the old nodes stay in a balancer until it can have added the new ones") {
  service().localTraffic = false;
  const WallTime joined(1h);
  snapshot.nodes.at("new").createdAt = joined;
  const NamespaceIndex namespaces(snapshot);
  const Traffic traffic(snapshot, namespaces, drain.routing, drain.balancers, settings);
  const auto patchesAfter = [&](Duration age) {
    return count<NodePatch>(
        Deregistration(settings).exclude(snapshot, drain, traffic, Instant(age), joined + age));
  };
  CHECK(patchesAfter(29s) == 0);
  CHECK(patchesAfter(30s) == 1);
  drain.goingBack = true;
  CHECK(patchesAfter(1h) == 0);
}

// web-0 is a DaemonSet's pod on the old node.
struct Daemons : Served {
  Daemons() { build::daemonSet(snapshot, "web", {"old", "new"}); }

  std::string stopped(Duration later = 100ms) {
    elapsed += later;
    std::vector<std::string> texts;
    for (const Action& action : stopper.next(snapshot, drain, Instant(elapsed), WallTime(elapsed)).actions) {
      if (const auto* patch = std::get_if<NodePatch>(&action)) edit(snapshot.nodes.at(patch->name), *patch);
      const Evict* eviction = evictionIn(action);
      if (std::holds_alternative<Restore>(action)) {
        texts.emplace_back("restore");
      } else if (eviction == nullptr) {
        texts.emplace_back(std::holds_alternative<NodePatch>(action) ? "bar" : "placeholder");
      } else {
        texts.push_back((std::holds_alternative<Withdraw>(action) ? "withdraw " : "evict ") +
                        eviction->pod.name);
      }
    }
    return join(texts, ", ");
  }

  void addAgent(const std::string& hostPath) {
    build::daemonSet(snapshot, "agent", {"old", "new"},
                     {.folders = {{.name = "host", .hostPath = hostPath}}});
    build::service(snapshot, "agent");
  }

  DaemonStopper stopper{settings};
};

TEST_CASE_FIXTURE(Daemons, "a DaemonSet's pod is stopped once no slice lists it, and the delay has passed") {
  list({"web-0", "web-1"});
  CHECK(previewed() == "");
  CHECK(stopped() == "bar");
  CHECK(stopped() == "withdraw web-0");
  withdraw("web-0");
  CHECK(stopped() == "");
  CHECK(stopped(8s) == "");
  list({"web-1"});
  CHECK(stopped() == "");
  CHECK(stopped(3s) == "evict web-0");
}

TEST_CASE_FIXTURE(Daemons, "a DaemonSet's pod stays while nothing else serves") {
  CHECK(stopped() == "bar");
  SUBCASE("its peer is not ready") {
    pod("web-1").ready = false;
  }
  SUBCASE("its peer is not listed") {
    list({"web-0"});
  }
  SUBCASE("the proxies may not be watching") {
    drain.proxiesLagUntil = Instant(1min);
  }
  CHECK(stopped() == "");
}

TEST_CASE_FIXTURE(Daemons, "a withdrawn DaemonSet pod is put back when its peer fails") {
  CHECK(stopped() == "bar");
  withdraw("web-0");
  CHECK(stopped() == "");
  pod("web-1").ready = false;
  CHECK(stopped(3s) == "restore");
}

TEST_CASE_FIXTURE(Daemons, "a storage agent is stopped after the other DaemonSets") {
  addAgent("/dev");
  CHECK(stopped() == "bar");
  CHECK(stopped() == "withdraw web-0");
  snapshot.pods.erase("shop/web-0");
  CHECK(stopped() == "withdraw agent-0");
}

TEST_CASE_FIXTURE(Daemons, "a network agent is never stopped") {
  addAgent("/opt/cni/bin");
  CHECK(previewed() == "stops-with-machine");
  snapshot.services.at("shop/agent").headless = true;
  CHECK(previewed() == "");
  snapshot.pods.erase("shop/web-0");
  CHECK(stopped() == "");
}

TEST_CASE_FIXTURE(Daemons,
                  "a DaemonSet's pod that cannot be evicted takes consent, and then goes with its machine") {
  build::budget(snapshot, "web").maxUnavailable = Amount{0};
  CHECK(previewed() == "stops-with-machine");
  settings.overrides = {{.workload = "web", .allowGap = true}};
  CHECK(previewed() == "");
  CHECK(stopped() == "");
}

TEST_CASE_FIXTURE(Daemons, "a refused withdrawal is not followed by an eviction") {
  CHECK(stopped() == "bar");
  const Step step = stopper.next(snapshot, drain, Instant(elapsed), WallTime(elapsed));
  REQUIRE(stopper.apply(step.actions.at(0), {ActionOutcome::Kind::patchRefused, "no"}, Instant(elapsed)));
  CHECK(stopped() == "");
}

TEST_CASE_FIXTURE(Daemons, "DaemonSet pods under a budget go in turn") {
  build::node(snapshot, "old2");
  drain.leaving.insert("old2");
  build::daemonSet(snapshot, "web", {"old", "old2", "new"});
  CHECK(stopped() == "bar, bar");
  CHECK(stopped() == "withdraw web-0, withdraw web-1");
  Budget& budget = build::budget(snapshot, "web");
  budget.minAvailable = Amount{2};
  budget.desiredHealthy = 2;
  CHECK(stopped() == "withdraw web-0");
  withdraw("web-0");
  CHECK(stopped() == "");
}

}  // namespace
}  // namespace snp
