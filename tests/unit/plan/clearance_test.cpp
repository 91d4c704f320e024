#include "plan/removal/clear.h"

#include <doctest/doctest.h>

#include <functional>
#include <type_traits>

#include "builders.h"

namespace snp {
namespace {

static_assert(!std::is_default_constructible_v<Clearance> &&
                  !std::is_constructible_v<Clearance, Pool, bool, Names, Intent>,
              "only clear() may make a clearance");

// The pool "old" has one emptied node, and shop/web runs on another.
struct Emptied {
  Emptied() {
    old.unschedulable = true;
    old.providerId = "cloud://m1";
    build::node(snapshot, "new");
    build::deployment(snapshot, "web", {"new"});
    report.workloads = {{"uid-web", "shop/web", {}, {&snapshot.pods.at("shop/web-0")}, 1}};
    inventory.allPools = {
        {.id = "old", .name = "old", .size = 1, .marks = {"run"}, .nodeLabels = {{"pool", "old"}}}};
    inventory.ownPools = {
        {inventory.allPools.front(), {{.id = "m1", .nodeName = "old", .providerId = "cloud://m1"}}}};
  }

  // What stands in the way, or the clearance's own text.
  std::string verdict(Intent intent = Intent::podsMoved) {
    others.observe(snapshot, {}, {});
    const auto clearance = clear(
        {"old"}, {snapshot, inventory, balancers, settings, {}, true, &report, &others, onDelete, booting},
        intent);
    return clearance ? "cleared: " + clearance->text() : clearance.error().text;
  }

  Snapshot snapshot;
  Node& old = build::node(snapshot, "old");
  Inventory inventory;
  std::vector<BalancerTarget> balancers;
  RolloutSettings settings;
  DrainReport report{.aliveNodes = {"new"}};
  OtherRollouts others{"run"};
  OnDelete onDelete = OnDelete::drain;
  Names booting;
};

struct Case {
  std::string verdict;
  std::function<void(Emptied&)> change;
};

const std::vector<Case> obstacles{
    {"node old to be cordoned", [](Emptied& e) { e.old.unschedulable = false; }},
    {"shop/late to leave node old", [](Emptied& e) { build::pod(e.snapshot, "late", "old"); }},
    {"shop/late to leave node old",
     [](Emptied& e) { build::pod(e.snapshot, "late", "old").deletedAt = WallTime(); }},
    {"volume disk to be detached from node old",
     [](Emptied& e) {
       e.snapshot.attachments["a"] = {"old", "disk"};
     }},
    {"shop/web to have 1 ready pod on nodes that are alive; it has 0",
     [](Emptied& e) { e.report.aliveNodes.clear(); }},
    {"shop/web to have 1 ready pod on nodes that are alive; it has 0",
     [](Emptied& e) { e.snapshot.pods.at("shop/web-0").ready = false; }},
    {"a machine of pool old to be a node of the cluster that the kubeconfig leads to",
     [](Emptied& e) { e.old.providerId = "cloud://twin"; }},
    {"the data of shop/data to be safe: the volume of this claim exists only on node old, and would die with "
     "it",
     [](Emptied& e) {
       e.snapshot.claims["shop/data"] = {"disk"};
       e.snapshot.volumes["disk"] = {.local = true,
                                     .nodeAffinity = {{Selector::of({{keys::hostname, "old"}}), {}}}};
     }},
    {"machine m2, which pool old has just added, to join the cluster",
     [](Emptied& e) {
       e.inventory.ownPools.front().machines.push_back({"m2"});
       e.booting = {"m2"};
     }},
    {"node odd, which has the labels of pool old, to be matched to one of its machines",
     [](Emptied& e) {
       e.inventory.ownPools.front().machines.push_back({"m2"});
       build::node(e.snapshot, "odd").labels["pool"] = "old";
       build::pod(e.snapshot, "late", "odd");
     }},
    {"node unlisted, which has the labels of pool old, to be matched to one of its machines",
     [](Emptied& e) {
       build::node(e.snapshot, "unlisted").labels["pool"] = "old";
       build::pod(e.snapshot, "late", "unlisted");
     }},
};

TEST_CASE("each obstacle keeps a machine, unless its removal is forced") {
  for (const Case& obstacle : obstacles) {
    Emptied emptied;
    obstacle.change(emptied);
    CHECK(emptied.verdict() == obstacle.verdict);
    CHECK(emptied.verdict(Intent::force) == "cleared: pool old by force, with no drain");
  }
}

TEST_CASE_FIXTURE(Emptied, "what belongs to a node, or has been given up, does not keep it") {
  build::daemonSet(snapshot, "agent", {"old"});
  build::pod(snapshot, "done", "old").phase = PodPhase::succeeded;
  build::pod(snapshot, "left", "old").annotations[keys::move] = "leave";
  inventory.ownPools.front().machines.push_back({"never-joined"});
  CHECK(verdict() == "shop/left to leave node old");
  settings.overrides = {{.workload = "left", .allowGap = true}};
  CHECK(verdict() == "cleared: pool old");
}

TEST_CASE_FIXTURE(Emptied, "not even force deletes a pool under its load balancer") {
  balancers = {{.name = "front", .poolId = "old"}};
  CHECK(verdict(Intent::force) == "load balancer front to be unbound from pool old");
}

TEST_CASE_FIXTURE(Emptied, "nodes are the last only if every other pool is being deleted too") {
  build::pod(snapshot, "stuck", "old");
  CHECK(verdict(Intent::lastNodes) == "the pods to move, since node new can take them");

  Node& other = snapshot.nodes.at("new");
  other.unschedulable = true;
  other.labels[keys::leaving] = other.annotations[keys::run] = "other";
  inventory.allPools.push_back(
      {.id = "b", .name = "b", .size = 1, .marks = {.lineage = "other", .stage = Stage::changing}});
  CHECK(verdict(Intent::lastNodes) == "pool b, whose rollout is unfinished, to have a schedulable node");

  snapshot.leases["safenodepool-other"] = {.holder = "someone", .duration = 15s};
  CHECK(verdict(Intent::lastNodes) == "another pool's rollout (other) to bring its new nodes");

  inventory.allPools.back().marks.deleting = true;
  CHECK(verdict(Intent::lastNodes) == "shop/stuck to have another node");

  onDelete = OnDelete::stop;
  CHECK(verdict(Intent::lastNodes) == "cleared: pool old");
}

}  // namespace
}  // namespace snp
