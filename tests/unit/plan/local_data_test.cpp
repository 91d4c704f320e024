#include "plan/removal/local_data.h"

#include <doctest/doctest.h>

#include "builders.h"

namespace snp {
namespace {

// The claim shop/data-db-0 of a StatefulSet at 0 replicas.
struct Disks {
  Disks() {
    build::node(snapshot, "old").labels["disks.example/nodeid"] = "17";
    build::node(snapshot, "other");
    Controller& db = build::statefulSet(snapshot, "db", {});
    db.claimTemplates = {"data"};
    db.podLabels = {{"app", "db"}};
  }

  void pinTo(const std::string& key, const std::vector<std::string>& values) {
    volume.nodeAffinity = {{{{{key, Requirement::Operator::in, values}}}, {}}};
  }
  void mountOn(const std::string& node) { build::pod(snapshot, "user", node).claims = {"data-db-0"}; }
  Findings losses(bool goingBack = false) const {
    return checkLocalData(snapshot, settings, {{"old"}, {}, goingBack});
  }

  Snapshot snapshot;
  RolloutSettings settings;
  Claim& claim = snapshot.claims["shop/data-db-0"] = {"disk"};
  Volume& volume = snapshot.volumes["disk"];
};

TEST_CASE_FIXTURE(Disks, "data that is only on a leaving node blocks") {
  SUBCASE("a local volume") {
    volume.local = true, pinTo(keys::hostname, {"old"});
  }
  SUBCASE("a CSI driver's own key") {
    pinTo("disks.example/nodeid", {"17"});
  }
  SUBCASE("a node whose hostname label we have hidden") {
    pinTo(keys::hostname, {"old"});
    Node& node = snapshot.nodes.at("old");
    node.labels.erase(keys::hostname);
    node.annotations = {{keys::run, "run"}, {keys::changes, "label:kubernetes.io/hostname=old"}};
  }
  SUBCASE("a hostPath that a pod mounts there") {
    volume.local = true, mountOn("old");
  }
  SUBCASE("a hostPath that was provisioned there") {
    volume.local = true, claim.selectedNode = "old";
  }
  SUBCASE("a hostPath that may be anywhere") {
    volume.local = true;
  }
  SUBCASE("a retained volume whose claim is gone") {
    pinTo(keys::hostname, {"old"});
    volume.retainedFor = "shop/data-db-0";
    snapshot.claims.clear();
  }
  REQUIRE(losses().size() == 1);
  CHECK(losses().front().code.name == "local-volume");
}

TEST_CASE_FIXTURE(Disks, "data that outlives the leaving nodes does not") {
  SUBCASE("a network volume") {}
  SUBCASE("a zonal volume") {
    pinTo(keys::zone, {"a"});
  }
  SUBCASE("on a node that stays") {
    pinTo(keys::hostname, {"other"});
  }
  SUBCASE("with a copy on a node that stays") {
    pinTo(keys::hostname, {"old", "other"});
  }
  SUBCASE("on a node that is gone already") {
    pinTo(keys::hostname, {"gone"});
  }
  SUBCASE("a hostPath that is mounted elsewhere") {
    volume.local = true, mountOn("other");
  }
  SUBCASE("an ephemeral claim") {
    pinTo(keys::hostname, {"old"}), claim.ephemeral = true;
  }
  SUBCASE("a volume that was never claimed") {
    pinTo(keys::hostname, {"old"}), snapshot.claims.clear();
  }
  CHECK(losses().empty());
}

TEST_CASE_FIXTURE(Disks, "a folder on an unknown node does not hold a rollback up") {
  volume.local = true;
  CHECK(losses(true).empty());
}

TEST_CASE_FIXTURE(Disks, "only allowDataLoss gives data up") {
  pinTo(keys::hostname, {"old"});
  const std::vector<std::pair<Override, bool>> cases{
      {{.workload = "db", .allowDataLoss = true}, true},
      {{.workload = "StatefulSet/db", .move = Move::leave, .allowGap = true}, false},
      {{.workload = "data-db-0", .allowDataLoss = true}, true},
      {{.selector = build::app("db"), .allowDataLoss = true}, true},
      {{.ns = "shop", .allowDataLoss = true}, true},
      {{.ns = "other", .allowDataLoss = true}, false},
      {{.workload = "db", .move = Move::evict}, false},
      {{.workload = "db", .move = Move::forceDelete, .allowGap = true, .ignoreHealth = true}, false}};
  for (const auto& [entry, givesUp] : cases) {
    settings.overrides = {entry};
    CHECK(losses().empty() == givesUp);
  }
}

TEST_CASE_FIXTURE(Disks, "a shared claim must be given up by each of its users") {
  pinTo(keys::hostname, {"old"});
  mountOn("old");
  build::pod(snapshot, "reader", "old").claims = {"data-db-0"};
  settings.overrides = {{.workload = "reader", .allowDataLoss = true}};
  CHECK(losses().at(0).subject == "shop/user");
}

}  // namespace
}  // namespace snp
