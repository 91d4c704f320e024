#include "fleet/rules.h"

#include <doctest/doctest.h>

#include "base/text.h"
#include "fake_clock.h"
#include "fleet/pool_view.h"

namespace snp::fleet {
namespace {

// Dev has just reached 1.34, and qa asks to follow.
struct Fleet {
  ClusterView cluster(const std::string& stage, int minor) {
    return {
        .stage = stage, .name = stage, .pools = {{"workers", false, Version{1, minor, 2}, clock.wallNow()}}};
  }
  Findings findings() { return judge(change, report, clock.wallNow()); }
  std::string blockers() {
    std::vector<std::string> codes;
    for (const auto& finding : withSeverity(findings(), Severity::blocker))
      codes.emplace_back(finding.code.name);
    return join(codes, " ");
  }

  FakeClock clock;
  Report report{cluster("dev", 34), cluster("qa", 33), cluster("prod", 33)};
  GatedChange change{"c1", "qa", Version{1, 34}};
};

TEST_CASE_FIXTURE(Fleet, "a stage follows only when every earlier one runs the version or a later one") {
  CHECK(blockers() == "");
  change.stage = "prod";
  CHECK(blockers() == "fleet-order");
  report[1] = cluster("qa", 35);
  CHECK(blockers() == "");
}

TEST_CASE_FIXTURE(Fleet,
                  "the wait counts from the earlier stage's finish, and the refusal says when it ends") {
  report[1].wait = 1h;
  const std::string end = formatTime(clock.wallNow() + 1h);
  clock.sleep(1h - 1s);
  REQUIRE(blockers() == "fleet-wait");
  CHECK(findings()[0].wayOn.find(end) != std::string::npos);
  clock.sleep(1s);
  CHECK(blockers() == "");
}

TEST_CASE_FIXTURE(Fleet, "a stage whose rollout is held is not done, even if the cloud shows no change yet") {
  Record record{.name = "workers", .applied = PoolSpec{}};
  record.history.push_back({.endedAt = clock.wallNow(), .outcome = "Held"});
  for (const PoolView& view : {viewByNodes(record, {}), viewInCloud(record, {}, {}, clock.wallNow())}) {
    report[0].pools = {view};
    REQUIRE(blockers() == "fleet-order");
    CHECK(findings()[0].cause == "has a rollout that is held");
  }
}

TEST_CASE_FIXTURE(Fleet, "an earlier stage that is ill, rolling or empty vouches for nothing") {
  report[0].pools[0].ailment = "has no node";
  CHECK(blockers() == "fleet-unhealthy");
  report[0].pools[0].rolling = true;
  CHECK(blockers() == "fleet-order");
  report[0].pools.clear();
  CHECK(blockers() == "fleet-order");
  change.version.reset();  // only the triggers change
  CHECK(blockers() == "");
}

TEST_CASE_FIXTURE(Fleet,
                  "clusters that share a stage do not wait for each other, but the next waits for all") {
  report.insert(report.begin() + 1, cluster("dev", 33));
  CHECK(blockers() == "fleet-order");
  change.stage = "dev";
  CHECK(blockers() == "");
}

TEST_CASE_FIXTURE(Fleet,
                  "drift or an unreadable cluster in a later stage blocks, and an absent one does not") {
  report[2].pools[0].drift = {{"workers", "size", "1", "2", "d1"}};
  CHECK(blockers() == "fleet-drift");
  report[2] = {.stage = "prod", .reach = ClusterView::Reach::absent};
  CHECK(blockers() == "");
  report[2].reach = ClusterView::Reach::unreadable;
  CHECK(blockers() == "fleet-unreadable");
  change.driftBlocks = false;
  CHECK(blockers() == "");
  CHECK(findings().size() == 1);
}

TEST_CASE_FIXTURE(Fleet, "an approval counts only for its own change, in its own stage") {
  report[1].needsApproval = true;
  report[0].approved = {"c1"};
  report[1].approved = {"c0"};
  CHECK(blockers() == "fleet-approval");
  report[1].approved = {"c1"};
  CHECK(blockers() == "");
}

TEST_CASE("masked values and unfinished rollouts are no drift, and a succeeded pool is history") {
  PoolSpec spec{"workers", "workers", 1};
  spec.machines.labels = {{"team", "[secret]"}, {"tier", "web"}};
  const Record record{.lineage = "old", .name = "workers", .owner = "me", .applied = spec};
  Pool pool{.name = "workers", .size = 1, .marks = {"old", "me"}};
  pool.machines.labels = {{"team", "blue"}, {"tier", "db"}};
  const auto drift = [&] { return viewInCloud(record, {{{pool}}}, {}, {}).drift; };
  REQUIRE(drift().size() == 1);
  CHECK(drift()[0].field == "labels.tier");
  pool.marks.stage = Stage::rolling;
  CHECK(drift().empty());

  pool.marks = {"new", "me"};
  CHECK(isHistory(record, std::vector{pool}));
  pool.marks.owner = "another";
  CHECK_FALSE(isHistory(record, std::vector{pool}));
  CHECK(viewInCloud(record, {}, {}, {}).drift.at(0).found == "deleted");
}

}  // namespace
}  // namespace snp::fleet
