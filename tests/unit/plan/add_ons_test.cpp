// What is installed changes the plan.
#include <doctest/doctest.h>

#include "addons/add_on.h"
#include "model/offers.h"
#include "plan/removal/copies.h"
#include "served.h"
#include "two_nodes.h"

namespace snp {
namespace {

// The volume of shop/db-0 has a replica on each old node.
struct OnLonghorn : TwoNodes {
  OnLonghorn() {
    build::statefulSet(s, "db", {"o1", "o2"});
    build::volume(s, pod("db-0")).driver = "driver.longhorn.io";
    put("volumes", "data-db-0", {{"/spec/numberOfReplicas", "2"}});
    replicaOn("o1");
    replicaOn("o2");
    setPolicy("block-for-eviction");
  }

  Labels& put(const std::string& resource, const std::string& name, Labels fields) {
    return (s.customObjects[resource + ".longhorn.io/storage/" + name] = {name, std::move(fields)}).fields;
  }
  Labels& replicaOn(const std::string& node) {
    return put("replicas", "on-" + node,
               {{"/spec/volumeName", "data-db-0"}, {"/spec/nodeID", node}, {"/spec/healthyAt", "then"}});
  }
  void setPolicy(const std::string& policy) {
    put("settings", "node-drain-policy", {{"/value", policy}, {"/metadata/namespace", "storage"}});
  }
  bool machinesMayGo() const { return !awaitCopies(s, settings, {input.leaving}); }
};

TEST_CASE_FIXTURE(OnLonghorn, "the preview asks for the one drain policy that moves every replica") {
  CHECK(found() == "note copies-move");
  for (const char* policy : {"block-if-contains-last-replica", "allow-if-replica-is-stopped", "always-allow",
                             "block-for-eviction-if-contains-last-replica"}) {
    setPolicy(policy);
    CHECK(found() == "blocker copies-stay");
  }
  CHECK(says(
      R"(kubectl -n storage patch settings.longhorn.io node-drain-policy --type merge -p '{"value":"block-for-eviction"}')"));
  settings.overrides = {{.workload = "db", .allowDataLoss = true}};
  CHECK(found() == "");
  CHECK(machinesMayGo());
  setPolicy("block-if-contains-last-replica");
  CHECK(found() == "blocker copies-stay");
}

TEST_CASE_FIXTURE(OnLonghorn, "fewer nodes than replicas block") {
  input.expected.count = 1;
  CHECK(found() == "blocker no-room, note copies-move");
}

TEST_CASE_FIXTURE(OnLonghorn, "a machine goes only when every replica is healthy on a node that stays") {
  build::node(s, "n1");
  Node& second = build::node(s, "n2");
  replicaOn("n1");
  CHECK_FALSE(machinesMayGo());
  Labels& replica = replicaOn("n2");
  REQUIRE(machinesMayGo());
  SUBCASE("rebuilding") {
    replica["/spec/healthyAt"] = "";
  }
  SUBCASE("failed") {
    replica["/spec/failedAt"] = "then";
  }
  SUBCASE("being deleted") {
    replica["/metadata/deletionTimestamp"] = "then";
  }
  SUBCASE("a second object for other files") {
    replica["/spec/active"] = "false";
  }
  SUBCASE("on a node that is down") {
    second.ready = false;
  }
  SUBCASE("on a node that another rollout removes") {
    second.unschedulable = true;
    second.labels[keys::leaving] = "other";
  }
  CHECK_FALSE(machinesMayGo());
}

TEST_CASE_FIXTURE(OnLonghorn, "failed replicas are kept while they are all that there is") {
  replicaOn("o1")["/spec/failedAt"] = replicaOn("o2")["/spec/failedAt"] = "then";
  CHECK_FALSE(machinesMayGo());
}

TEST_CASE_FIXTURE(OnLonghorn, "the last nodes hold the last copies") {
  CHECK(checkLocalData(s, settings, {.leaving = input.leaving}).empty());
  CHECK(checkLocalData(s, settings, {.leaving = input.leaving, .lastNodes = true}).size() == 1);
}

TEST_CASE_FIXTURE(OnLonghorn, "a volume that its store does not list blocks") {
  s.customObjects.clear();
  CHECK(found() == "blocker local-volume");
}

TEST_CASE_FIXTURE(TwoNodes, "a storage agent's folder is data unless its copies are known") {
  const PodSpec agent{
      .folders = {{.name = "devices", .hostPath = "/dev"}, {.name = "home", .hostPath = "/var/lib/acme"}}};
  build::daemonSet(s, "acme", {"o1", "o2"}, agent);
  CHECK(found() == "blocker local-files");
  for (const char* name : {"acme-0", "acme-1"}) pod(name).labels = {{"app", "longhorn-manager"}};
  CHECK(found() == "");
}

TEST_CASE_FIXTURE(TwoNodes, "Rook's OSD holds data, and its crash collector does not") {
  build::deployment(s, "ceph", {"o1"}, {.folders = {{"rook-data", {"/var/lib/ceph"}, "/var/lib/rook"}}});
  pod("ceph-0").labels.edit()["app"] = "rook-ceph-crashcollector";
  CHECK(found() == "note scratch-files");
  pod("ceph-0").labels.edit()["app"] = "rook-ceph-osd";
  pod("ceph-0").labels.edit()["ceph-osd-id"] = "7";
  CHECK(found() == "blocker local-files");
  CHECK(says("`ceph osd safe-to-destroy 7`"));
}

TEST_CASE_FIXTURE(TwoNodes, "a primary is not told to run a second pod") {
  build::statefulSet(s, "db", {"o1", "o2"});
  pod("db-0").labels.edit()["role"] = "primary";
  build::service(s, "db").selector["role"] = "primary";
  CHECK(says("[last-endpoint]"));
  CHECK_FALSE(says("second pod"));
  pod("db-0").labels.edit()["cnpg.io/cluster"] = "db";
  CHECK(says("spec.pgbouncer.paused"));
}

TEST_CASE_FIXTURE(TwoNodes, "a pod that names helpers for its eviction is a warning") {
  build::deployment(s, "web", {"o1"});
  pod("web-0").hasEvictionResponders = true;
  CHECK(found() == "warning eviction-responders");
}

TEST_CASE_FIXTURE(TwoNodes, "Cilium is judged by its version, in one finding") {
  for (const char* name : {"api", "web"}) {
    build::deployment(s, name, {"o1", "o2"});
    build::service(s, name);
  }
  Controller& agent = build::daemonSet(s, "cilium", {"o1", "o2"});
  agent.podLabels = {{"k8s-app", "cilium"}};
  const auto foundWith = [&](const char* image) {
    agent.image = image;
    addons::route(s, input.routing);
    return found();
  };
  CHECK(foundWith("example.test:5000/cilium:v1.18.5@sha256:ab") == "note in-flight");
  CHECK(foundWith("example.test/cilium:v1.19.0-gke.1") == "note in-flight");
  CHECK(foundWith("example.test/cilium:latest") == "blocker resets-connections, note in-flight");
  CHECK(foundWith("example.test/cilium:v1.18.1") == "blocker resets-connections, note in-flight");
  CHECK(says("Cilium 1.18.1: "));
  CHECK(says("shop/api, shop/web"));
  settings.overrides = offersOf(run().findings);
  CHECK(settings.overrides.size() == 2);
  CHECK_FALSE(blocks(run().findings));
}

TEST_CASE_FIXTURE(Served, "what is installed sets the default delays, and not those that the user has set") {
  pair();
  const auto delay = [&] {
    addons::route(snapshot, drain.routing);
    const NamespaceIndex namespaces(snapshot);
    return Traffic(snapshot, namespaces, drain.routing, drain.balancers, settings).delayFor(pod("web-0"));
  };
  Controller& ingress = build::controller(snapshot, "Deployment", "ingress", 1);
  ingress.podLabels = {{"app.kubernetes.io/name", "ingress-nginx"}};
  CHECK(delay() == 3s);
  drain.routing.ingressBackends = {"shop/web"};
  CHECK(delay() == 5s);
  ingress.ns = "openshift-ingress";
  CHECK(delay() == 6s);
  settings.trafficDelay = 4s;
  CHECK(delay() == 4s);
  service().podTargets = true;
  service().addresses = {"web-1.eu-west-1.elb.amazonaws.com"};
  CHECK(delay() == 1min);
  service().addresses = {"web-1.elb.eu-west-1.amazonaws.com"};
  CHECK(delay() == 5min);
}

TEST_CASE_FIXTURE(
    Moving, "StatefulSets that share only an operator's resource, or its own budget, go one at a time") {
  drain.goingBack = true;
  Controller& leader = build::statefulSet(snapshot, "leader", {"old", "old"});
  Controller& follower = build::statefulSet(snapshot, "follower", {"old", "old"});
  int evictions = 1;
  SUBCASE("nothing") {
    evictions = 2;
  }
  SUBCASE("an owner") {
    leader.owner = follower.owner = OwnerReference{"example.test/v1", "Redis", "cache", "uid-cache"};
  }
  SUBCASE("a PodUnavailableBudget") {
    for (auto& [key, pod] : snapshot.pods) pod.annotations[keys::kruiseBudget] = "cache";
  }
  SUBCASE("a rollout group") {
    for (auto& [key, pod] : snapshot.pods) pod.labels.edit()["rollout-group"] = "ingester";
  }
  CHECK(count<Evict>(next()) == evictions);
}

TEST_CASE_FIXTURE(TwoNodes, "a spread that needs a label removed blocks where the server refuses that") {
  build::deployment(s, "web", {"o1", "o1", "o2"}, {.spread = {{build::app("web"), {}, keys::hostname}}});
  input.rehearse = [](const std::vector<DryRun>& writes) {
    std::vector<DryRunAnswer> answers;
    for (const DryRun& write : writes) {
      const auto* patch = std::get_if<NodePatch>(&write);
      const bool removesLabel = patch != nullptr && patch->labels.contains(keys::hostname);
      answers.push_back(
          {removesLabel ? DryRunAnswer::Kind::refused : DryRunAnswer::Kind::allowed, "managed label"});
    }
    return answers;
  };
  CHECK(found() == "blocker cordon-refused");
  input.expected.count = 3;
  CHECK(found() == "");
}

}  // namespace
}  // namespace snp
