#include "plan/method/method.h"

#include <doctest/doctest.h>

#include "builders.h"

namespace snp {
namespace {

struct OnePod {
  Snapshot s;
  RolloutSettings settings;
  Self self;
  WallTime now{1h};

  Pod& pod() { return s.pods.begin()->second; }
  Method method() {
    return MethodChooser(s, settings, self, now).choose(groupWorkloads(s).begin()->second, pod());
  }
  std::string blocker() {
    const auto found = method().blocker;
    return found ? std::string(found->code.name) : "";
  }
  void choose(Move move) { settings.overrides = {{.ns = "shop", .workload = "web", .move = move}}; }
};

struct OneDeployment : OnePod {
  Controller& web = build::deployment(s, "web", {"old"});
};

TEST_CASE_FIXTURE(OneDeployment, "a Deployment surges") {
  CHECK(method().move == Move::surge);
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OneDeployment, "a Deployment that must not run one more pod is evicted") {
  const Selector onHash = Selector::of({{keys::templateHash, "h1"}});
  SUBCASE("Recreate") {
    web.recreate = true;
  }
  SUBCASE("maxSurge 0") {
    web.maxSurge = {0};
  }
  SUBCASE("a ReadWriteOnce volume") {
    build::volume(s, pod());
  }
  SUBCASE("a Service on the hash") {
    build::service(s, "web").selector[keys::templateHash] = "h1";
  }
  SUBCASE("a NetworkPolicy on the hash") {
    s.networkPolicies["shop/web"] = {"shop", "web", onHash, {}};
  }
  SUBCASE("a budget on the hash") {
    build::budget(s, "web").selector = onHash;
  }
  CHECK(method().move == Move::evict);
  CHECK_FALSE(method().whyNoSurge.empty());
}

TEST_CASE_FIXTURE(OneDeployment, "a detached pod still belongs to its Deployment") {
  build::detach(pod());
  CHECK(method().move == Move::surge);
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OnePod, "a StatefulSet is evicted") {
  build::statefulSet(s, "web", {"old"});
  CHECK(method().move == Move::evict);
}

TEST_CASE_FIXTURE(OneDeployment,
                  "an operator's budget guards a pod without blocking it, and a webhook alone does not") {
  s.webhooks["cleaner"] = {{.onEviction = true}};
  CHECK_FALSE(method().guarded);
  Budget& budget = build::budget(s, "web");
  budget.maxUnavailable = Amount{0};
  budget.operatorOwned = true;
  CHECK(method().guarded);
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OnePod, "a Job is waited for, whatever its budget") {
  build::job(s, "web", {"old"});
  build::budget(s, "web").maxUnavailable = Amount{0};
  CHECK(method().move == Move::wait);
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OneDeployment, "a pod that asks not to be disrupted is waited for") {
  SUBCASE("Karpenter") {
    pod().annotations[keys::doNotDisrupt] = "true";
  }
  SUBCASE("cluster-autoscaler") {
    pod().annotations[keys::safeToEvict] = "false";
  }
  SUBCASE("Cluster API") {
    pod().labels.edit()[keys::clusterApiDrain] = "wait-completed";
  }
  CHECK(method().move == Move::wait);
}

TEST_CASE_FIXTURE(OneDeployment, "a do-not-disrupt duration runs out") {
  pod().annotations[keys::doNotDisrupt] = "30m";
  pod().startedAt = now - 29min;
  CHECK(method().move == Move::wait);
  now += 2min;
  CHECK(method().move == Move::surge);
}

TEST_CASE_FIXTURE(OneDeployment,
                  "a budget that forbids every eviction blocks until the user chooses a surge") {
  SUBCASE("maxUnavailable") {
    build::budget(s, "web").maxUnavailable = Amount{0};
  }
  SUBCASE("minAvailable") {
    build::budget(s, "web").minAvailable = Amount{100, true};
  }
  CHECK(blocker() == "budget-forbids");
  choose(Move::surge);
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OneDeployment, "two budgets block until the user chooses forceDelete") {
  build::budget(s, "web");
  build::budget(s, "all").selector = Selector{};
  CHECK(blocker() == "two-budgets");
  choose(Move::forceDelete);
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OneDeployment, "a volume on one node blocks until the user gives it up") {
  build::volume(s, pod(), {{keys::hostname, "old"}});
  CHECK(blocker() == "local-volume");
  choose(Move::leave);
  CHECK(blocker() == "local-volume");
  settings.overrides.front().allowDataLoss = true;
  CHECK(blocker() == "gap");
  settings.overrides.front().allowGap = true;
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OnePod, "a pod with no controller blocks until the user gives it up") {
  build::pod(s, "web", "old");
  CHECK(blocker() == "no-controller");
  choose(Move::evict);
  CHECK(blocker() == "no-controller");
  settings.overrides.front().allowGap = true;
  CHECK(blocker().empty());
}

TEST_CASE_FIXTURE(OneDeployment, "the pod that runs this process blocks") {
  self = {"shop", "web-0"};
  CHECK(blocker() == "own-pod");
}

TEST_CASE_FIXTURE(OneDeployment, "the annotation chooses the move, and an override beats it") {
  pod().annotations[keys::move] = "teleport";
  CHECK(blocker() == "bad-annotation");
  pod().annotations[keys::move] = "evict";
  CHECK(method().move == Move::evict);
  choose(Move::leave);
  CHECK(method().move == Move::leave);
}

TEST_CASE_FIXTURE(OneDeployment, "a later override fills in what an earlier one leaves unset") {
  settings.overrides = {{.workload = "web", .move = Move::wait},
                        {.workload = "other", .evictAfter = 1min},
                        {.ns = "shop", .move = Move::leave, .evictAfter = 5min},
                        {.workload = "web", .evictAfter = 9min, .allowGap = true}};
  CHECK(method().move == Move::wait);
  CHECK(method().evictAfter == Duration(5min));
  CHECK(method().consent.downtime);
}

TEST_CASE_FIXTURE(OneDeployment, "an eviction webhook that requires a label guards nothing") {
  s.webhooks["cleaner"] = {{.onEviction = true, .objects = Selector::of(pod().labels)}};
  CHECK_FALSE(method().guarded);
}

TEST_CASE_FIXTURE(OnePod, "DaemonSet and mirror pods stay") {
  SUBCASE("DaemonSet") {
    build::daemonSet(s, "web", {"old"});
  }
  SUBCASE("mirror") {
    build::pod(s, "web", "old").annotations[keys::mirror] = "x";
  }
  CHECK(groupWorkloads(s).begin()->second.staysOnNode);
}

}  // namespace
}  // namespace snp
