#include "plan/preflight/preflight.h"

#include <doctest/doctest.h>

#include "plan/preflight/imagined_nodes.h"
#include "plan/scheduling/fit.h"
#include "two_nodes.h"

namespace snp {
namespace {

using build::gibibyte;
using build::requesting;

TEST_CASE_FIXTURE(TwoNodes, "pods that a ReplicaSet is about to delete need no room") {
  build::node(s, "o3");
  input.leaving.insert("o3");
  Controller& web = build::deployment(s, "web", {"o1", "o2", "o3"}, {.antiAffinity = {build::term("web")}});
  CHECK(blocks(run().findings));
  web.replicas = 2;
  CHECK_FALSE(blocks(run().findings));
}

TEST_CASE_FIXTURE(TwoNodes, "a clean preflight says what will move and how") {
  CHECK(run().summary() == "No pod has to move.");
  build::deployment(s, "web", {"o1", "o1", "o2"});
  build::statefulSet(s, "db", {"o1", "o2"});
  build::daemonSet(s, "cni", {"o1", "o2"});
  CHECK(found() == "");
  CHECK(run().summary() == "5 pods of 2 workloads will move: 3 by surge, 2 by eviction.");
}

TEST_CASE_FIXTURE(TwoNodes, "a stock cluster has no blocker") {
  const std::vector<Toleration> all{{.anyValue = true}};
  build::daemonSet(s, "cni", {"o1", "o2"}, {.tolerations = all, .hostPorts = {{"TCP", "", 4240}}});
  build::deployment(
      s, "cni-operator", {"o1", "o2"},
      {.tolerations = all, .antiAffinity = {build::term("cni-operator")}, .hostPorts = {{"TCP", "", 9963}}});
  build::deployment(s, "kube-controllers", {"o1"}, {.priorityClass = "system-cluster-critical"}).recreate =
      true;
  moveTo("kube-system", "kube-controllers");
  build::deployment(s, "coredns", {"o1", "o2"}, requesting(100, 70 * build::mebibyte));
  build::budget(s, "coredns").maxUnavailable = Amount{1};
  build::deployment(s, "metrics", {"o2"});
  build::budget(s, "metrics").minAvailable = Amount{1};
  build::deployment(s, "hook", {"o2"});
  build::service(s, "hook");
  s.webhooks["hook"] = {{.name = "hook", .service = "shop/hook", .onPodCreation = true}};
  CHECK(found() == "note in-flight, note no-surge, note add-on-restart");
}

TEST_CASE_FIXTURE(TwoNodes, "all findings come at once, one for each workload and code") {
  build::pod(s, "bare", "o1");
  build::deployment(s, "web", {"o1", "o2"});
  build::budget(s, "web").maxUnavailable = Amount{0};
  CHECK(found() == "blocker no-controller, blocker budget-forbids");
}

TEST_CASE_FIXTURE(TwoNodes, "new nodes swap the former template's labels and taints for the new one's") {
  const Taint old{"old", "", "NoSchedule"};
  const Taint startUp{"cni", "", "NoExecute"};
  const Taint added{"new", "", "NoSchedule"};
  o1.taints = {old, {keys::unschedulable, "", "NoSchedule"}, {"broken", "", "NoSchedule"}};
  o2.taints = {old, {keys::unschedulable, "", "NoSchedule"}};
  o1.labels["tier"] = "1";
  o1.labels["csi/node"] = "o1";
  input.expected.former = {.labels = {{"tier", "1"}}, .taints = {old, startUp}};
  input.expected.machines = {.labels = {{"team", "x"}}, .taints = {startUp, added}};
  const Node node = imagineNodes(s, input).front();
  CHECK(node.taints == std::vector{added});
  CHECK(node.labels == Labels{{keys::hostname, node.name},
                              {"csi/node", node.name},
                              {keys::zone, "a"},
                              {keys::pool, "workers"},
                              {"team", "x"}});
}

TEST_CASE_FIXTURE(TwoNodes, "new nodes have the forecast's size, less what the old ones reserve") {
  o1.allocatable["memory"] = 7 * gibibyte;
  s.attachLimits["o1"] = {{"disk", 5}};
  input.expected.forecast = {.capacity = {{"memory", 4 * gibibyte}}, .zones = {"c"}};
  const Node node = imagineNodes(s, input).front();
  CHECK(node.allocatable.at("memory") == 3 * gibibyte);
  CHECK(node.allocatable.at(std::string(attachLimitPrefix) + "disk") == 5);
  CHECK(node.labels.at(keys::zone) == "c");
  input.leaving.clear();
  CHECK(imagineNodes(s, input).front().allocatable.at("memory") == 4 * gibibyte);
}

TEST_CASE_FIXTURE(TwoNodes, "a selector on the old pool's own label blocks, and a lasting label is offered") {
  o1.labels["pool-id"] = "p1";
  build::deployment(s, "web", {"o1"}, {.nodeSelector = {{"pool-id", "p1"}}});
  input.expected.forecast = {.perPoolLabels = {"pool-id"}};
  CHECK(found() == "blocker no-fit");
  CHECK(says("pool-id=p1"));
  CHECK(says("safenodepool/pool=workers"));
  settings.overrides = {{.workload = "web", .move = Move::leave, .allowGap = true}};
  CHECK(found() == "note gap");
}

TEST_CASE_FIXTURE(TwoNodes, "a new taint blocks under any scheduler") {
  input.expected.machines.taints = {{"gpu", "", "NoSchedule"}};
  build::deployment(s, "web", {"o1"});
  CHECK(found() == "blocker no-fit");
  CHECK(says("gpu:NoSchedule"));
  build::deployment(s, "web", {"o1"}, {.defaultScheduler = false});
  CHECK(found() == "blocker no-fit");
}

TEST_CASE_FIXTURE(TwoNodes, "a volume in a zone that the new pool lacks blocks") {
  build::statefulSet(s, "db", {"o1", "o2"});
  build::volume(s, pod("db-1"), {{keys::zone, "b"}});
  CHECK(found() == "");
  input.expected.forecast = {.zones = {"a"}};
  CHECK(found() == "blocker no-fit");
  CHECK(says("topology.kubernetes.io/zone=b"));
}

TEST_CASE_FIXTURE(TwoNodes, "a pod too large for a new node after its DaemonSets blocks") {
  build::daemonSet(s, "cni", {"o1", "o2"}, requesting(0, gibibyte));
  build::deployment(s, "web", {"o1"}, requesting(0, 4 * gibibyte));
  input.expected.forecast = {.capacity = {{"memory", 4 * gibibyte}}};
  CHECK(found() == "blocker no-fit");
  CHECK(says("requests 4Gi of memory; a new node offers 3Gi"));
}

TEST_CASE_FIXTURE(TwoNodes, "too little room in sum blocks only where that is certain") {
  build::deployment(s, "api", {"o1"}, requesting(3000));
  build::deployment(s, "web", {"o2"}, requesting(3000));
  input.expected.count = 1;
  CHECK(found() == "blocker no-room");
  CHECK(says("2 pods to move need 6 of cpu where 4 will be free"));
  SUBCASE("an autoscaler") {
    o2.labels[keys::zone] = "a";
    input.mayGrow = true;
  }
  SUBCASE("a workload that is down") {
    pod("web-0").ready = false;
  }
  CHECK_FALSE(blocks(run().findings));
  CHECK(says("[tight-room]"));
}

TEST_CASE_FIXTURE(TwoNodes, "a pod that never started does not block for room") {
  build::deployment(s, "web", {"o1", "o2"}, requesting(3000));
  input.expected.count = 1;
  CHECK(found() == "blocker no-room");
  pod("web-0").phase = PodPhase::pending;
  pod("web-0").ready = false;
  CHECK(found() == "warning may-not-fit");
}

TEST_CASE_FIXTURE(TwoNodes, "a packing that fails only by its order is a warning") {
  build::deployment(s, "api", {"o1", "o1"}, requesting(2000));
  build::deployment(s, "web", {"o2", "o2", "o2"}, requesting(1300));
  CHECK(found() == "warning tight-room");
}

TEST_CASE_FIXTURE(TwoNodes, "fewer nodes than replicas that shun each other blocks") {
  SUBCASE("anti-affinity") {
    build::statefulSet(s, "db", {"o1", "o2"}, {.antiAffinity = {build::term("db")}});
  }
  SUBCASE("host port") {
    build::statefulSet(s, "db", {"o1", "o2"}, {.hostPorts = {{"TCP", "", 80}}});
  }
  CHECK(found() == "");
  input.expected.count = 1;
  CHECK(found() == "blocker no-room");
}

TEST_CASE_FIXTURE(TwoNodes, "affinity to a workload that also moves is met in any order") {
  build::deployment(s, "api", {"o1"}, {.requests = {{"cpu", 100}}, .affinity = {build::term("cache")}});
  build::deployment(s, "cache", {"o1"});
  CHECK(found() == "");
  settings.overrides = {{.workload = "cache", .move = Move::leave}};
  CHECK(found() == "blocker no-fit, blocker gap");
}

TEST_CASE_FIXTURE(TwoNodes, "a pod that serves its own node needs no room") {
  build::podsOf(s, "mount", {"x/v1", "Mount", "mount", "uid-mount"}, {"o1"},
                {.nodeSelector = {{keys::hostname, "o1"}}});
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes, "a resumed run discounts its own cordon, but not the user's") {
  input.expected.count = 0;
  build::deployment(s, "web", {"o1"});
  Node& kept = build::node(s, "kept");
  kept.unschedulable = true;
  kept.annotations[keys::run] = "run";
  CHECK(found() == "blocker no-fit");
  kept.annotations[keys::changes] = "cordon";
  CHECK(found() == "");
  input.unusable = {"kept"};
  CHECK(found() == "blocker no-fit");
}

TEST_CASE_FIXTURE(TwoNodes, "new nodes have the labels that an earlier run hid on the old ones") {
  o1.labels.erase(keys::zone);
  o1.annotations = {{keys::run, "run"}, {keys::changes, "label:topology.kubernetes.io/zone=a"}};
  build::deployment(s, "web", {"o2"}, {.nodeSelector = {{keys::zone, "a"}}});
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes, "a detached pod needs room only until its replacement has a node") {
  input.expected.count = 0;
  build::node(s, "n1").allocatable["cpu"] = 2000;
  build::deployment(s, "web", {"o1", "n1"}, requesting(2000)).replicas = 1;
  build::detach(pod("web-0"));
  CHECK(found() == "");
  s.controllers.at("uid-web").replicas = 2;
  CHECK(found() == "blocker no-fit");
}

TEST_CASE_FIXTURE(TwoNodes, "a Deployment with no free zone or no quota is evicted first") {
  SUBCASE("zones") {
    build::deployment(s, "web", {"o1", "o2"}, {.antiAffinity = {build::term("web", keys::zone)}});
  }
  SUBCASE("quota") {
    build::deployment(s, "web", {"o1", "o2"});
    s.quotas["shop/q"] = {"shop", "q", false, {{"pods", 2}}, {{"pods", 2}}};
  }
  CHECK(found() == "note no-surge");
  CHECK(run().evicted == 2);
}

TEST_CASE_FIXTURE(TwoNodes, "a gap blocks, unless it is allowed for the workload or for all") {
  build::statefulSet(s, "db", {"o1"});
  SUBCASE("a lone replica") {}
  SUBCASE("a lone guarded instance") {
    build::budget(s, "db").operatorOwned = true;
  }
  CHECK(found() == "blocker gap");
  settings.overrides = {{.workload = "db", .allowDataLoss = true}};
  CHECK(found() == "blocker gap");
  settings.overrides = {{.workload = "db", .allowGap = true}};
  CHECK(found() == "note gap");
  settings = {.requireZeroDowntime = false};
  CHECK(found() == "note gap");
}

TEST_CASE_FIXTURE(TwoNodes, "a budget that needs every pod blocks an eviction, unless an operator owns it") {
  build::statefulSet(s, "db", {"o1", "o2"});
  Budget& budget = build::budget(s, "db");
  SUBCASE("a number") {
    budget.minAvailable = Amount{2};
  }
  SUBCASE("a percentage, rounded up") {
    budget.minAvailable = Amount{51, true};
  }
  CHECK(found() == "blocker budget-never-allows");
  budget.operatorOwned = true;
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes,
                  "a budget that cannot be computed blocks only under an owner of an unknown kind") {
  build::statefulSet(s, "db", {"o1", "o2"});
  Budget& budget = build::budget(s, "db");
  budget.maxUnavailable = Amount{1};
  budget.syncFailed = true;
  budget.disruptionsAllowed = 0;
  budget.statusCurrent = false;
  CHECK(found() == "");
  s.controllers.clear();
  CHECK(found() == "blocker budget-never-allows");
}

TEST_CASE_FIXTURE(TwoNodes, "a surge gets past a budget that needs every pod, but not one that needs more") {
  build::deployment(s, "web", {"o1", "o2"});
  Budget& budget = build::budget(s, "web");
  budget.minAvailable = Amount{2};
  budget.disruptionsAllowed = 0;
  budget.currentHealthy = budget.desiredHealthy = 2;
  CHECK(found() == "");
  budget.minAvailable = Amount{3};
  CHECK(found() == "blocker budget-never-allows");
}

TEST_CASE_FIXTURE(TwoNodes,
                  "a spent budget is a warning, and blocks if the pod that would open it is stuck") {
  build::statefulSet(s, "db", {"o1", "o2", ""});
  Budget& budget = build::budget(s, "db");
  budget.minAvailable = Amount{2};
  budget.disruptionsAllowed = 0;
  budget.currentHealthy = budget.desiredHealthy = 2;
  CHECK(found() == "warning waits-for-pod");
  pod("db-2").node = "o1";
  crash("db-2");
  CHECK(found() == "blocker budget-spent");
}

TEST_CASE_FIXTURE(TwoNodes, "a workload that is down is noted, with the budget that will hold its pods") {
  build::deployment(s, "web", {"o1", "o2"});
  pod("web-0").ready = pod("web-1").ready = false;
  Budget& budget = build::budget(s, "web");
  budget.maxUnavailable = Amount{1};
  budget.desiredHealthy = 1;
  budget.disruptionsAllowed = 0;
  CHECK(found() == "warning waits-for-pod, note already-down");
  crash("web-0");
  crash("web-1");
  CHECK(found() == "blocker budget-holds-unready, note already-down");
  CHECK(says("unhealthyPodEvictionPolicy: AlwaysAllow"));
  budget.alwaysEvictsUnready = true;
  CHECK(found() == "note already-down");
}

TEST_CASE_FIXTURE(TwoNodes, "waiting is a note for a pod that ends, and blocks for one that does not") {
  build::job(s, "backup", {"o1"}, requesting(64000));
  CHECK(found() == "note waited-for");
  build::deployment(s, "web", {"o1"});
  pod("web-0").annotations[keys::doNotDisrupt] = "true";
  CHECK(found() == "blocker never-ends, note waited-for");
}

TEST_CASE_FIXTURE(TwoNodes, "a grace period above the timeout is a warning") {
  build::deployment(s, "web", {"o1"}, {.gracePeriod = 2h});
  CHECK(found() == "warning long-grace");
}

TEST_CASE_FIXTURE(TwoNodes, "evicting the last backend of a webhook that admits its own pods blocks") {
  build::deployment(s, "hook", {"o1"}).recreate = true;
  build::service(s, "hook");
  s.webhooks["hook"] = {{.name = "hook", .service = "shop/hook", .onPodCreation = true}};
  Webhook& webhook = s.webhooks["hook"].front();
  settings.requireZeroDowntime = false;
  CHECK(found().starts_with("blocker webhook-deadlock, note"));
  SUBCASE("it fails open") {
    webhook.failsClosed = false;
  }
  SUBCASE("it exempts itself") {
    webhook.objects = build::app("other");
  }
  SUBCASE("it has a second replica") {
    build::deployment(s, "hook", {"o1", "o2"}).recreate = true;
  }
  CHECK_FALSE(blocks(run().findings));
}

TEST_CASE_FIXTURE(TwoNodes, "an ordered StatefulSet whose earlier pod stays unready blocks") {
  build::node(s, "kept");
  build::statefulSet(s, "db", {"kept", "o1", "o2"}).ordered = true;
  CHECK(found() == "");
  pod("db-0").ready = false;
  CHECK(found() == "warning waits-for-pod");
  crash("db-0");
  CHECK(found() == "blocker ordered-unready");
}

TEST_CASE_FIXTURE(TwoNodes, "a stuck update that has spent its surge and has one ready pod blocks") {
  Controller& web = build::deployment(s, "web", {"o1", "o2"});
  web.replicas = 1;
  web.updating = web.stalled = true;
  pod("web-1").ready = false;
  CHECK(found() == "blocker gap, note no-surge");
  web.maxSurge = {2};
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes, "a canary is a warning, and blocks if it will not end by itself") {
  Controller& web = build::deployment(s, "web", {"o1", "o2"});
  web.updating = web.inCanary = true;
  CHECK(found() == "warning canary-running");
  web.stalled = true;
  CHECK(found() == "blocker canary-in-progress");
  settings.overrides = {{.ns = "shop", .workload = "web", .move = Move::evict}};
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes, "an ingress that stops faster than its balancer notices blocks") {
  build::daemonSet(s, "ingress", {"o1", "o2"}, {.gracePeriod = 10s});
  Service& service = build::service(s, "ingress");
  service.nodePorts = {30080};
  input.balancers = {{.name = "lb/http", .nodePorts = {30080}, .detection = 20s}};
  CHECK(found() == "");
  service.localTraffic = true;
  CHECK(found() == "blocker short-grace");
  CHECK(says("{preStop: {sleep: {seconds: 20}}}"));
  CHECK(says("terminationGracePeriodSeconds to 30"));
  build::daemonSet(s, "ingress", {"o1", "o2"}, {.gracePeriod = 5min, .preStopSleep = 19s});
  CHECK(found() == "blocker local-traffic");
  build::daemonSet(s, "ingress", {"o1", "o2"}, {.gracePeriod = 5min, .preStopSleep = 20s});
  CHECK(found() == "");
}

}  // namespace
}  // namespace snp
