#include "plan/scheduling/fit.h"

#include <doctest/doctest.h>

#include "builders.h"

namespace snp {
namespace {

using Obstacle = Fit::Obstacle;

struct TwoZones {
  Snapshot s;
  Node& a = build::node(s, "a1", "a");
  Node& b = build::node(s, "b1", "b");

  Pod& incoming(const PodSpec& spec = {}) { return build::pod(s, "web", "", spec); }
  Pod& sibling(const std::string& name, const std::string& node, const std::string& ns = "shop") {
    Pod& pod = build::pod(s, name, node, {}, ns);
    pod.labels = {{"app", "web"}};
    return pod;
  }
  Fit place(const Pod& pod, const Names& closed = {}) const { return FitModel(s, closed).place(pod); }
  Fit place(const PodSpec& spec, const Names& closed = {}) { return place(incoming(spec), closed); }
};

SpreadRule overZones() {
  return {.pods = build::app("web"), .topologyKey = keys::zone};
}

TEST_CASE_FIXTURE(TwoZones, "closed and unready nodes take no pod") {
  CHECK(place(PodSpec{}, {"a1"}).node == "b1");
  b.ready = false;
  CHECK(place(PodSpec{}, {"a1"}).obstacle == Obstacle::noNode);
}

TEST_CASE_FIXTURE(TwoZones, "a cordon keeps off all but the pods that tolerate it") {
  b.unschedulable = true;
  CHECK(place(PodSpec{}, {"a1"}).obstacle == Obstacle::taint);
  CHECK(place({.tolerations = {{.anyValue = true}}}, {"a1"}).node == "b1");
}

TEST_CASE_FIXTURE(TwoZones, "a taint must be tolerated, unless it is ours") {
  b.taints = {{"gpu", "yes", "NoSchedule"}};
  CHECK(place(PodSpec{}, {"a1"}).reason == "does not tolerate the taint gpu=yes:NoSchedule of node b1");
  CHECK(place({.tolerations = {{.key = "gpu", .value = "yes"}}}, {"a1"}).fits());
  b.taints = {{keys::outdated, "", "NoSchedule"}};
  CHECK(place(PodSpec{}, {"a1"}).fits());
}

TEST_CASE_FIXTURE(TwoZones, "a taint that only trails the node's state keeps no pod off") {
  b.taints = {{"node.kubernetes.io/not-ready", "", "NoSchedule"}, {keys::unschedulable, "", "NoSchedule"}};
  CHECK(place(PodSpec{}, {"a1"}).fits());
  b.unschedulable = true;
  CHECK(place(PodSpec{}, {"a1"}).obstacle == Obstacle::taint);
}

TEST_CASE_FIXTURE(TwoZones, "a PreferNoSchedule node is the last choice") {
  a.taints = {{"spare", "", "PreferNoSchedule"}};
  build::pod(s, "big", "b1", build::requesting(3000));
  CHECK(place(build::requesting(500)).node == "b1");
  CHECK(place(build::requesting(2000)).node == "a1");
}

TEST_CASE_FIXTURE(TwoZones, "node selectors and node affinity choose the node") {
  CHECK(place({.nodeSelector = {{keys::zone, "b"}}}).node == "b1");
  CHECK(place({.nodeAffinity = {{{}, Selector::of({{"metadata.name", "b1"}})}}}).node == "b1");
  CHECK(place({.nodeSelector = {{"disk", "ssd"}}}).reason == "needs a node with disk=ssd, which none has");
}

TEST_CASE_FIXTURE(TwoZones, "a refusal for resources names the roomiest node") {
  build::pod(s, "big", "a1", build::requesting(0, 4 * build::gibibyte));
  CHECK(place(build::requesting(0, 12 * build::gibibyte)).reason ==
        "requests 12Gi of memory; node b1 offers 8Gi");
  CHECK(place(build::requesting(4000, 8 * build::gibibyte)).node == "b1");
  CHECK(place({.requests = {{"nvidia.com/gpu", 1}}}).obstacle == Obstacle::resources);
}

TEST_CASE_FIXTURE(TwoZones, "a node takes no more pods than its limit") {
  b.allocatable["pods"] = 1;
  build::pod(s, "one", "b1");
  CHECK(place(PodSpec{}, {"a1"}).reason == "needs a pod slot; node b1 is at its limit of 1 pod");
}

TEST_CASE_FIXTURE(TwoZones, "finished pods, terminating pods and placeholders take no room") {
  build::pod(s, "done", "b1", build::requesting(4000)).phase = PodPhase::succeeded;
  build::pod(s, "placeholder", "b1", {.antiAffinity = {build::term("web")}})
      .labels.edit()[keys::placeholder] = "run";
  build::pod(s, "going", "b1", build::requesting(4000)).deletedAt = WallTime{};
  const Pod& pod = incoming(build::requesting(1000));
  CHECK(place(pod, {"a1"}).fits());
}

TEST_CASE_FIXTURE(TwoZones, "an added pod takes room until it is removed") {
  const Pod& pod = incoming(build::requesting(3000));
  FitModel model(s, {"a1"});
  model.add(pod, "b1");
  CHECK_FALSE(model.place(pod).fits());
  model.remove(pod, "b1");
  CHECK(model.place(pod).fits());
}

TEST_CASE_FIXTURE(TwoZones, "an imagined node starts with the DaemonSets that select it") {
  build::daemonSet(s, "cni", {}, build::requesting(1000));
  build::daemonSet(s, "gpu", {}, {.requests = {{"cpu", 1000}}, .nodeSelector = {{"gpu", "yes"}}});
  Node added = a;
  added.name = "new";
  CHECK(FitModel(s, {"a1", "b1"}, {added}).place(incoming(build::requesting(3500))).reason ==
        "requests 3500m of cpu; a new node offers 3");
}

TEST_CASE_FIXTURE(TwoZones, "siblings are kept apart even where the other node is fuller") {
  build::deployment(s, "web", {"a1"});
  build::pod(s, "x", "b1");
  build::pod(s, "y", "b1");
  CHECK(place(s.pods.at("shop/web-0")).node == "b1");
}

TEST_CASE_FIXTURE(TwoZones, "host ports clash by port, protocol and address") {
  build::pod(s, "proxy", "b1", {.hostPorts = {{"TCP", "10.0.0.1", 80}}});
  CHECK(place({.hostPorts = {{"TCP", "", 80}}}, {"a1"}).obstacle == Obstacle::hostPort);
  CHECK(place({.hostPorts = {{"UDP", "", 80}}}, {"a1"}).fits());
  CHECK(place({.hostPorts = {{"TCP", "10.0.0.2", 80}}}, {"a1"}).fits());
}

TEST_CASE_FIXTURE(TwoZones, "pod affinity follows a matching pod, also one on a closed node") {
  build::node(s, "b2", "b");
  build::pod(s, "db", "b1");
  CHECK(place({.affinity = {build::term("db", keys::zone)}}, {"b1"}).node == "b2");
  CHECK(place({.affinity = {build::term("db")}}, {"b1"}).obstacle == Obstacle::affinity);
}

TEST_CASE_FIXTURE(TwoZones, "only the first pod of a group may go where none of it is") {
  CHECK(place({.affinity = {build::term("web")}}).fits());
  CHECK_FALSE(place({.affinity = {build::term("db")}}).fits());
  sibling("first", "a1");
  CHECK_FALSE(place({.affinity = {build::term("web")}}, {"a1"}).fits());
}

TEST_CASE_FIXTURE(TwoZones, "one pod must meet all affinity terms") {
  build::pod(s, "db", "a1");
  build::pod(s, "cache", "a1");
  CHECK(place({.affinity = {build::term("db"), build::term("cache")}}).obstacle == Obstacle::affinity);
}

TEST_CASE_FIXTURE(TwoZones, "anti-affinity holds in both directions") {
  build::pod(s, "db", "a1");
  CHECK(place({.antiAffinity = {build::term("db")}}, {"b1"}).obstacle == Obstacle::antiAffinity);
  build::pod(s, "shy", "b1", {.antiAffinity = {build::term("web")}});
  CHECK(place(PodSpec{}, {"a1"}).obstacle == Obstacle::antiAffinity);
}

TEST_CASE_FIXTURE(TwoZones, "anti-affinity sees other namespaces only when it names or selects them") {
  sibling("other", "b1", "lab");
  s.namespaces["lab"] = {{"team", "x"}};
  AffinityTerm term = build::term("web");
  CHECK(place({.antiAffinity = {term}}, {"a1"}).fits());
  term.namespaceSelector = Selector::of({{"team", "x"}});
  CHECK_FALSE(place({.antiAffinity = {term}}, {"a1"}).fits());
  term.namespaceSelector.reset();
  term.namespaces = {"lab"};
  CHECK_FALSE(place({.antiAffinity = {term}}, {"a1"}).fits());
}

TEST_CASE_FIXTURE(TwoZones, "a detached pod is placed as if it had its hash") {
  build::deployment(s, "web", {"a1"});
  Pod& pod = s.pods.at("shop/web-0");
  build::detach(pod);
  build::pod(s, "shy", "b1",
             {.antiAffinity = {{Selector::of({{keys::templateHash, "h1"}}), {}, {}, keys::hostname}}});
  CHECK(place(pod, {"a1"}).obstacle == Obstacle::antiAffinity);
}

TEST_CASE_FIXTURE(TwoZones, "spread refuses the fuller zone even when the other takes no pod") {
  sibling("one", "a1");
  b.taints = {{"gpu", "", "NoSchedule"}};
  SpreadRule rule = overZones();
  CHECK(place({.spread = {rule}}).obstacle == Obstacle::spread);
  SUBCASE("but not within maxSkew") {
    rule.maxSkew = 2;
  }
  SUBCASE("but not if it honours taints") {
    rule.honoursTaints = true;
  }
  SUBCASE("but not if matchLabelKeys tells the pods apart") {
    rule.matchLabelKeys = {"version"};
  }
  Pod& pod = incoming({.spread = {rule}});
  pod.labels.edit()["version"] = "2";
  CHECK(place(pod).node == "a1");
}

TEST_CASE_FIXTURE(TwoZones, "closed nodes and unselected ones are no spread domains") {
  sibling("one", "a1");
  SpreadRule rule = overZones();
  CHECK(place({.spread = {rule}}, {"b1"}).fits());
  CHECK(place({.nodeSelector = {{keys::zone, "a"}}, .spread = {rule}}).fits());
  rule.honoursNodeAffinity = false;
  CHECK_FALSE(place({.nodeSelector = {{keys::zone, "a"}}, .spread = {rule}}).fits());
}

TEST_CASE_FIXTURE(TwoZones, "with too few domains, each holds only maxSkew pods") {
  sibling("one", "a1");
  sibling("two", "b1");
  SpreadRule rule = overZones();
  CHECK(place({.spread = {rule}}).fits());
  rule.minDomains = 3;
  CHECK(place({.spread = {rule}}).obstacle == Obstacle::spread);
}

TEST_CASE_FIXTURE(TwoZones, "a node without the spread's label takes no pod") {
  b.labels.erase(keys::zone);
  CHECK(place({.spread = {overZones()}}, {"a1"}).obstacle == Obstacle::nodeLabels);
}

TEST_CASE_FIXTURE(TwoZones, "a volume ties its pod to its zone, unless it is ephemeral") {
  Pod& pod = incoming();
  build::volume(s, pod, {{keys::zone, "b"}});
  CHECK(place(pod).node == "b1");
  CHECK(place(pod, {"b1"}).obstacle == Obstacle::volume);
  pod.ephemeralClaims.swap(pod.claims);
  CHECK(place(pod, {"b1"}).fits());
}

TEST_CASE_FIXTURE(TwoZones, "a node attaches no more volumes than its limit, and a shared one once") {
  s.attachLimits["b1"] = {{"disk", 1}};
  Pod& holder = build::pod(s, "db", "b1");
  build::volume(s, holder);
  Pod& pod = incoming();
  build::volume(s, pod);
  CHECK(place(pod, {"a1"}).reason == "needs a volume of disk; node b1 can attach no more");
  pod.claims = holder.claims;
  CHECK(place(pod, {"a1"}).fits());
}

TEST_CASE("in a large cluster the one node with room is found") {
  Snapshot s;
  for (int index = 0; index < 300; ++index)
    build::node(s, "n" + std::to_string(index)).allocatable["cpu"] = 100;
  s.nodes.at("n77").allocatable["cpu"] = 4000;
  const FitModel model(s, {});
  const Pod& pod = build::pod(s, "web", "", build::requesting(1000));
  CHECK(model.place(pod).node == "n77");
  CHECK(model.place(pod).node == "n77");
}

}  // namespace
}  // namespace snp
