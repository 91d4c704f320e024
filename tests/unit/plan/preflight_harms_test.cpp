// The harms that the preview foresees, and the consent that each needs.
#include <doctest/doctest.h>

#include "model/offers.h"
#include "two_nodes.h"

namespace snp {
namespace {

PodSpec withFolder(const std::string& path, const std::string& hostPath = "") {
  return {.folders = {{.name = "files", .mountPaths = {path}, .hostPath = hostPath}}};
}

TEST_CASE_FIXTURE(TwoNodes, "a store's only copy in a folder of the node blocks until it is given up") {
  SUBCASE("a hostPath") {
    build::deployment(s, "store", {"o1", "o2"}, withFolder("/var/lib/postgresql/data", "/mnt/pg"));
  }
  SUBCASE("an emptyDir") {
    build::deployment(s, "store", {"o1", "o2"}, withFolder("/data"));
  }
  SUBCASE("a DaemonSet's") {
    build::daemonSet(s, "store", {"o1", "o2"}, withFolder("/export", "/data/minio"));
  }
  SUBCASE("an odd path behind a database's port") {
    PodSpec spec = withFolder("/x");
    spec.containerPorts = {5432};
    build::deployment(s, "store", {"o1", "o2"}, spec);
  }
  CHECK(found() == "blocker local-files");
  settings = {.requireZeroDowntime = false};
  settings.overrides = {{.workload = "store", .move = Move::evict, .allowGap = true}};
  CHECK(found().starts_with("blocker local-files"));
  settings.overrides = {{.workload = "store", .allowDataLoss = true}};
  CHECK(found() == "note local-files");
}

TEST_CASE_FIXTURE(TwoNodes, "data on the host counts behind another folder, whatever becomes of its pod") {
  PodSpec spec = withFolder("/uploads");
  spec.folders.push_back({.name = "disk", .mountPaths = {"/var/lib/mysql"}, .hostPath = "/mnt/mysql"});
  SUBCASE("the workload is at zero") {
    build::deployment(s, "store", {}, spec).podSpec = std::make_shared<const PodSpec>(spec);
  }
  SUBCASE("its pod has not started") {
    build::deployment(s, "store", {"o1"}, spec);
    s.pods.at("shop/store-0").phase = PodPhase::pending;
    s.pods.at("shop/store-0").ready = false;
  }
  SUBCASE("its pod is never restarted") {
    spec.runsToCompletion = true;
    build::pod(s, "store", "o1").spec = std::make_shared<const PodSpec>(spec);
  }
  SUBCASE("its pod has failed") {
    build::deployment(s, "store", {"o1"}, spec);
    s.pods.at("shop/store-0").phase = PodPhase::failed;
    s.pods.at("shop/store-0").ready = false;
  }
  SUBCASE("its pod is stopping") {
    build::deployment(s, "store", {"o1"}, spec);
    s.pods.at("shop/store-0").deletedAt = WallTime();
  }
  CHECK(found().find("blocker local-files") != std::string::npos);
}

TEST_CASE_FIXTURE(TwoNodes, "an emptyDir has gone with a pod that has failed") {
  build::deployment(s, "store", {"o1"}, withFolder("/data"));
  s.pods.at("shop/store-0").phase = PodPhase::failed;
  s.pods.at("shop/store-0").ready = false;
  CHECK(found().find("local-files") == std::string::npos);
}

TEST_CASE_FIXTURE(TwoNodes, "a cache, a socket or a temporary folder is no data") {
  for (const char* path :
       {"/tmp", "/var/cache/nginx", "/var/run/postgresql", "/data/cache", "/var/log/mysql"}) {
    build::deployment(s, "web", {"o1", "o2"}, withFolder(path));
    CHECK_MESSAGE(found() == "note scratch-files", std::string(path));
  }
}

TEST_CASE_FIXTURE(TwoNodes, "the plan says that a served pod with no probe gets time to listen") {
  Controller& web = build::deployment(s, "web", {"o1", "o2"}, {.lacksProbe = true});
  CHECK(found().empty());
  build::service(s, "web");
  CHECK(found().find("note no-probe") != std::string::npos);
  web.minReady = 5s;
  CHECK(found().find("no-probe") == std::string::npos);
}

TEST_CASE_FIXTURE(TwoNodes, "a member's own Service is a line of the plan") {
  build::statefulSet(s, "db", {"o1", "o2"});
  build::service(s, "db");
  const Labels own{{"statefulset.kubernetes.io/pod-name", "db-0"}};
  pod("db-0").labels.edit().insert(own.begin(), own.end());
  build::service(s, "db-0").selector = own;
  CHECK(found().find("note member-service") != std::string::npos);
  CHECK_FALSE(blocks(run().findings));
}

TEST_CASE_FIXTURE(TwoNodes, "a deleted claim that lasts only while its pod runs blocks") {
  build::statefulSet(s, "db", {"o1", "o2"});
  build::volume(s, pod("db-0"));
  s.claims.at("shop/" + pod("db-0").claims.front()).deleting = true;
  CHECK(found() == "blocker claim-deleted");
}

TEST_CASE_FIXTURE(TwoNodes, "a pod that would come back as another revision moves only if one has run it") {
  Controller& db = build::statefulSet(s, "db", {"o1", "o2"});
  db.currentRevision = "old";
  db.updateRevision = "new";
  pod("db-0").labels.edit()[keys::revisionHash] = pod("db-1").labels.edit()[keys::revisionHash] = "old";
  CHECK(found() == "blocker stuck-update");
  settings.overrides = {{.workload = "db", .allowGap = true}};
  CHECK(found() == "blocker stuck-update");
  pod("db-1").labels.edit()[keys::revisionHash] = "new";
  CHECK(found() == "note new-revision");
}

TEST_CASE_FIXTURE(TwoNodes,
                  "a pod that could not start again blocks, and allowGap alone does not cover that") {
  build::statefulSet(s, "db", {"o1", "o2"});
  input.rehearse =
      answering<Replacement>({.kind = DryRunAnswer::Kind::allowed, .missingConfig = {"Secret db"}});
  settings.overrides = {{.workload = "db", .allowGap = true}};
  CHECK(found() == "blocker config-missing");
  settings.overrides = offersOf(run().findings);
  CHECK_FALSE(blocks(run().findings));
}

TEST_CASE_FIXTURE(TwoNodes, "a surge past a budget is not offered for a pod that could not start") {
  build::deployment(s, "web", {"o1", "o2"});
  build::budget(s, "web").maxUnavailable = Amount{0};
  input.rehearse = answering<Replacement>({DryRunAnswer::Kind::refused, "no root"});
  CHECK(offersOf(run().findings).at(0).move == Move::leave);
}

TEST_CASE_FIXTURE(TwoNodes, "a pod that must run beside a workload that is down may find no node") {
  build::deployment(s, "api", {"o1"}, {.affinity = {build::term("cache")}});
  build::deployment(s, "cache", {"o1"});
  crash("cache-0");
  CHECK(found() == "warning may-not-fit, note already-down");
}

TEST_CASE_FIXTURE(TwoNodes, "a dry run with no verdict is not taken for a yes") {
  build::statefulSet(s, "db", {"o1", "o2"});
  input.rehearse = answering<Replacement>({DryRunAnswer::Kind::webhookIsDown, "no endpoints"});
  CHECK(found() == "blocker webhook-down");
  input.rehearse = answering<Replacement>({DryRunAnswer::Kind::noVerdict});
  CHECK(found() == "note not-rehearsed");
}

TEST_CASE_FIXTURE(TwoNodes, "a webhook that guards evictions may be an operator's, and only warns") {
  build::statefulSet(s, "db", {"o1", "o2"}).owner = OwnerReference{"x/v1", "Database", "db", "uid-database"};
  input.rehearse = answering<Eviction>({DryRunAnswer::Kind::refusedByWebhook, "it will be rolled"});
  CHECK(found() == "warning eviction-guarded");
}

TEST_CASE_FIXTURE(TwoNodes, "a Job's pod is judged by what it has been doing") {
  build::job(s, "backup", {"o1"});
  Pod& worker = pod("backup-0");
  worker.startedAt = input.now - 2h;
  CHECK(found() == "warning may-not-end");
  worker.ready = false;
  worker.phase = PodPhase::pending;
  worker.problem = "ImagePullBackOff: not found";
  CHECK(withSeverity(run().findings, Severity::warning).empty());
  CHECK(run().evicted == 1);
}

TEST_CASE_FIXTURE(TwoNodes, "the offers of one refusal are enough, also for a blocker behind another") {
  build::statefulSet(s, "db", {"o1"}, withFolder("/var/lib/mysql"));
  build::pod(s, "debug", "o2");
  build::deployment(s, "web", {"o1", "o2"});
  build::budget(s, "web").maxUnavailable = Amount{0};
  Findings findings = run().findings;
  addBlockersBehindOffers(s, settings, input, findings);
  settings.overrides = offersOf(findings);
  CHECK(settings.overrides.size() == 3);
  CHECK_MESSAGE(!blocks(run().findings), text());
}

}  // namespace
}  // namespace snp
