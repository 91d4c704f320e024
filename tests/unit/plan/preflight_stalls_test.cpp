// What the run would wait on for ever, and the advice that the preview gives.
#include <doctest/doctest.h>

#include "model/offers.h"
#include "two_nodes.h"

namespace snp {
namespace {

using build::gibibyte;
using build::requesting;
using Kind = DryRunAnswer::Kind;

TEST_CASE_FIXTURE(TwoNodes, "a refused replacement blocks, unless the user vouches for it") {
  build::statefulSet(s, "db", {"o1", "o2"});
  input.rehearse = answering<Replacement>({Kind::refused, "no root"});
  CHECK(found() == "blocker replacement-refused");
  settings.overrides = {{.workload = "db", .move = Move::evict, .allowGap = true}};
  CHECK(found() == "note replacement-refused");
}

TEST_CASE_FIXTURE(
    TwoNodes,
    "with no leave to rehearse, a pod that stops first needs consent, and one that surges does not") {
  Controller& db = build::statefulSet(s, "db", {"o1", "o2"});
  build::deployment(s, "web", {"o1"});
  input.rehearse = answering<Replacement>({Kind::notPermitted});
  CHECK(found() == "blocker unchecked");
  CHECK(run().findings.at(0).subject == "shop/db");
  settings.overrides = offersOf(run().findings);
  CHECK(found() == "note unchecked");
  settings.overrides.clear();
  db.problem = "violates PodSecurity";
  CHECK(says("[replacement-refused]"));
}

TEST_CASE_FIXTURE(TwoNodes, "room is judged for the pod that admission would make") {
  build::deployment(s, "web", {"o1"});
  input.rehearse =
      answering<Replacement>({Kind::allowed, "", std::make_shared<const PodSpec>(requesting(5000))});
  CHECK(found() == "blocker no-fit");
}

TEST_CASE_FIXTURE(TwoNodes, "a scoped quota rules out a surge, and blocks once it is overdrawn") {
  build::deployment(s, "web", {"o1", "o2"});
  Quota& quota = s.quotas["shop/q"] = {"shop", "q", true, {{"pods", 2}}, {{"pods", 2}}};
  input.rehearse = answering<Replacement>({Kind::overQuota, "exceeded quota: q, requested: pods=1"});
  CHECK(found() == "note no-surge");
  quota.hard["pods"] = 1;
  CHECK(found() == "blocker over-quota, note no-surge");
}

TEST_CASE_FIXTURE(TwoNodes, "a refused cordon blocks") {
  input.rehearse = answering<NodePatch>({Kind::refusedByWebhook, "nodes are managed"});
  CHECK(found() == "blocker cordon-refused");
}

TEST_CASE_FIXTURE(TwoNodes, "a packing that fits only in a lucky order is a warning") {
  build::deployment(s, "large", {"o1"}, requesting(3500));
  build::deployment(s, "small", {"o2", "o2"}, requesting(1000));
  CHECK(found() == "warning tight-room");
  input.expected.count = 3;
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes, "a pod that waits for room now takes it on the new nodes") {
  build::deployment(s, "web", {"o1", "o2"}, requesting(3000));
  build::deployment(s, "hungry", {""}, requesting(2000));
  CHECK(says("[tight-room]"));
}

TEST_CASE_FIXTURE(TwoNodes, "workloads that must share a node with each other cannot move in any order") {
  build::deployment(s, "api", {"o1"}, {.affinity = {build::term("cache")}});
  build::deployment(s, "cache", {"o1"}, {.affinity = {build::term("api")}});
  CHECK(blocks(run().findings));
}

TEST_CASE_FIXTURE(TwoNodes, "a lone pod with an affinity to its own kind cannot surge, and has a gap") {
  build::deployment(s, "web", {"o1"}, {.affinity = {build::term("web")}});
  CHECK(found() == "blocker gap, note no-surge");
}

TEST_CASE_FIXTURE(TwoNodes, "a pod that is stuck terminating blocks, unless its node is down") {
  build::deployment(s, "web", {"o1", "o2"});
  pod("web-0").finalizers = {"example.test/keep"};
  CHECK(found() == "warning finalizer");
  pod("web-0").deletedAt = input.now - 1h;
  CHECK(found() == "blocker stuck-terminating");
  o1.ready = false;
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes, "each other wait that will not pass by itself blocks") {
  std::string code;
  SUBCASE("a start that outlasts readyTimeout") {
    build::deployment(s, "web", {"o1"});
    pod("web-0").startedAt = input.now - 20min;
    pod("web-0").readySince = input.now;
    code = "slow-start";
  }
  SUBCASE("one disk under two pods") {
    build::statefulSet(s, "db", {"o1", "o1"});
    build::volume(s, pod("db-0"));
    pod("db-1").claims = pod("db-0").claims;
    code = "shared-volume";
  }
  SUBCASE("a volume that never detached") {
    s.attachments["old"] = {"o1", "forgotten"};
    code = "volume-attached";
  }

  SUBCASE("a DaemonSet whose new template is broken") {
    build::daemonSet(s, "cni", {"o1", "o2"}).updating = true;
    pod("cni-0").ready = false;
    pod("cni-0").problem = "CrashLoopBackOff";
    code = "stuck-update";
  }
  SUBCASE("a custom controller that is not running") {
    build::rollout(s, "web", {"o1"}).generation = 2;
    code = "not-reconciled";
  }
  CHECK(found() == "blocker " + code);
}

TEST_CASE_FIXTURE(TwoNodes, "a wait that may pass by itself is a warning") {
  std::string code;
  SUBCASE("a start-up taint that nothing removes") {
    input.expected.machines.taints = {{"node.cilium.io/agent-not-ready", "", "NoExecute"}};
    code = "start-up-taint";
  }
  SUBCASE("a closed budget with no owner, over an operator's pods") {
    build::statefulSet(s, "db", {"o1", "o2"}).owner =
        OwnerReference{"x/v1", "Database", "db", "uid-database"};
    Budget& budget = build::budget(s, "db");
    budget.minAvailable = Amount{2};
    budget.disruptionsAllowed = 0;
    code = "operator-budget";
  }
  CHECK(found() == "warning " + code);
}

TEST_CASE_FIXTURE(TwoNodes, "DaemonSets that outgrow a new node block") {
  build::daemonSet(s, "agent", {"o1", "o2"}, requesting(0, 3 * gibibyte));
  input.expected.forecast = {.capacity = {{"memory", 2 * gibibyte}}};
  CHECK(found() == "blocker no-room");
}

TEST_CASE_FIXTURE(TwoNodes, "only a stock add-on that serves nobody may have a gap unasked") {
  build::deployment(s, "controllers", {"o1"}, {.priorityClass = "system-cluster-critical"}).recreate = true;
  CHECK(blocks(run().findings));
  moveTo("kube-system", "controllers");
  CHECK(found() == "note no-surge, note add-on-restart");
  CHECK_FALSE(says("second replica"));
  s.services["kube-system/controllers"] = {"kube-system", "controllers", {{"app", "controllers"}}};
  CHECK(blocks(run().findings));
}

TEST_CASE_FIXTURE(TwoNodes, "a way past a budget is offered only where it can cost no data and no quorum") {
  build::deployment(s, "web", {"o1", "o2"});
  build::budget(s, "web").maxUnavailable = Amount{0};
  CHECK(offersOf(run().findings).at(0).move == Move::surge);
  SUBCASE("a volume") {
    for (auto& [key, member] : s.pods) build::volume(s, member);
  }
  SUBCASE("an operator") {
    s.controllers.at("uid-web").owner = OwnerReference{"x/v1", "Ceph", "ceph", "uid-ceph"};
  }
  CHECK(blocks(run().findings));
  CHECK(offersOf(run().findings).empty());
}

TEST_CASE_FIXTURE(TwoNodes, "an override names its kind as kubectl does") {
  build::statefulSet(s, "db", {"o1"});
  for (const char* name : {"db", "sts/db", "StatefulSet/db", "statefulsets/db", "statefulset.apps/db"}) {
    settings.overrides = {{.workload = name, .allowGap = true}};
    CHECK_MESSAGE(found() == "note gap", std::string(name));
  }
}

TEST_CASE_FIXTURE(TwoNodes, "an override that matches nothing is told the nearest that would") {
  build::deployment(s, "cart", {"o1"});
  build::deployment(s, "checkout", {"o1"});
  const auto nearestTo = [&](const Override& entry, const std::string& nearest) {
    settings.overrides = {entry};
    return found() == "warning unused-override" && says("The nearest is " + nearest);
  };
  CHECK(nearestTo({.workload = "chekout"}, "{workload: checkout}"));
  CHECK(nearestTo({.workload = "sts/cart"}, "{workload: Deployment/cart}"));
  CHECK(nearestTo({.ns = "shops", .workload = "cart"}, "{namespace: shop, workload: cart}"));
  CHECK(nearestTo({.selector = build::app("carts")}, "{selector: app=cart}"));
}

TEST_CASE_FIXTURE(TwoNodes, "workloads of one group add up in the estimate, and others move side by side") {
  settings.trafficDelay = 0s;
  for (const char* name : {"a", "b"}) build::statefulSet(s, name, {"o1", "o2"});
  for (auto& [key, member] : s.pods) {
    member.startedAt = input.now - 1min;
    member.readySince = input.now;
  }
  const Duration apart = run().plan.estimate.moves;
  CHECK(apart > 2min);
  CHECK(apart < 2min + 10s);
  build::budget(s, "all").selector = Selector{};
  CHECK(run().plan.estimate.moves == 2 * apart);
}

TEST_CASE_FIXTURE(TwoNodes,
                  "each batch has its own boot and soak, and a boot that was never timed is left out") {
  build::deployment(s, "web", {"o1", "o2"});
  CHECK(run().plan.text(PlanFormat::brief).find("no earlier rollout has timed") != std::string::npos);
  input.expected.bootTime = 3min;
  input.batches = 2;
  const Estimate estimate = run().plan.estimate;
  CHECK(estimate.boot == 6min);
  CHECK(estimate.soak == 2min);
  CHECK(std::string(estimate.longestPart()) == "boot");
}

TEST_CASE("a server's words stay text in Markdown") {
  const ChangePlan plan{{{.ns = "shop", .name = "web", .reason = "a | b\n<img>"}}};
  CHECK(plan.text(PlanFormat::markdown).ends_with(R"(| a \| b \<img\> |)"));
}

}  // namespace
}  // namespace snp
