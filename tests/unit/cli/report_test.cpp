#include <doctest/doctest.h>

#include <algorithm>

#include "cli/left_behind.h"
#include "cli/report_page.h"
#include "model/keys.h"
#include "model/pool.h"
#include "rollout/record/availability.h"

namespace snp::cli {
namespace {

constexpr WallTime start{1'800'000'000s};

bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

Result<Record> stored(const std::string& json) {
  return decodeRecord({"safenodepool-x", "1", {{"record.json", json}}});
}

// Each leaving node has the one pod of a workload.
Snapshot leavingNodes(int count, const std::string& prefix) {
  Snapshot snapshot;
  for (int index = 0; index < count; ++index) {
    const std::string name = prefix + std::to_string(index);
    snapshot.nodes[name] = {.name = name,
                            .labels = {{keys::leaving, "x"}},
                            .annotations = {{keys::run, "x"}},
                            .unschedulable = true,
                            .ready = true};
    snapshot.pods[name] = {.ns = "shop", .name = name, .uid = name, .node = name, .ready = true};
  }
  return snapshot;
}

Record recordOf(const Timeline& timeline) {
  return {.lineage = "x",
          .name = "workers",
          .history = {{"Replace.", start, start + 1min, "Finished"}},
          .timeline = timeline};
}

TEST_CASE("no text from the cluster becomes markup") {
  const std::string text = "<i a='1' b=\"2\">&";
  const Track track{text, {{0s, 2}}, 1s};
  const auto page = reportPage({.lineage = text,
                                .name = text,
                                .history = {{text, start, start + 1min, text, text, {{text, start}}}},
                                .timeline = Timeline{start, 1min, {track}, {track}}});
  REQUIRE(page);
  CHECK_FALSE(has(*page, "<i "));
  CHECK(has(*page, "&lt;i a=&#39;1&#39; b=&quot;2&quot;&gt;&amp;"));
}

TEST_CASE("a node's states and a workload's ready pods are stored") {
  Snapshot snapshot = leavingNodes(1, "n");
  TimelineRecorder recorder;
  recorder.sample(snapshot, "x", start, 1s);
  CHECK_FALSE(recorder.isDue(1500ms));
  snapshot.pods.at("n0").node = "elsewhere";
  snapshot.pods.at("n0").ready = false;
  recorder.sample(snapshot, "x", start, 4s);
  snapshot.nodes.clear();
  snapshot.pods.at("n0").ready = true;
  recorder.sample(snapshot, "x", start, 6s);

  const auto record = decodeRecord({"safenodepool-x", "1", encodeRecord(recordOf(recorder.timeline()))});
  REQUIRE(record);
  const Timeline timeline = record->timeline.value_or(Timeline{});
  CHECK(textOf(timeline.nodes.at(0).points) == "0:1 1000:2 4000:3 6000:4");
  CHECK(timeline.nodes.at(0).moving == 3s);
  CHECK(textOf(timeline.workloads.at(0).points) == "1000:1 4000:0 6000:1");
  CHECK(has(reportPage(*record).value(), "<span class='bad'>0 of 1</span>"));
}

TEST_CASE("a large and restless cluster leaves a small record, and the page says what is missing") {
  Snapshot snapshot = leavingNodes(200, std::string(240, 'n'));
  TimelineRecorder recorder;
  for (int round = 0; round < 100; ++round) {
    for (auto& [name, node] : snapshot.nodes) node.unschedulable = round % 2 == 0;
    for (auto& [name, pod] : snapshot.pods) pod.ready = round % 2 == 0;
    recorder.sample(snapshot, "x", start, round * 1h);
  }
  const Record record = recordOf(recorder.timeline());
  CHECK(encodeRecord(record).at("record.json").size() < 100'000);
  const auto& points = recorder.timeline().workloads.at(0).points;
  CHECK(points.size() == TimelineRecorder::mostPoints);
  CHECK(std::ranges::min(points, {}, &TrackPoint::value).value == 0);
  const std::string page = reportPage(record).value();
  for (const char* part : {"140 more nodes", "140 more workloads", "changed too often"})
    CHECK(has(page, part));
}

TEST_CASE("a record with no timeline, or a damaged one, gives a page of its phases") {
  for (const std::string more : {"", R"(,"timeline":[1])", R"(,"timeline":{"startedAt":7,"nodes":3})"}) {
    const auto record = stored(R"({"format":1,"history":[{"startedAt":"2026-01-01T00:00:00Z",)"
                               R"("phases":[{"name":"Soaking","at":"2026-01-01T00:00:05Z"}]}])" +
                               more + "}");
    REQUIRE(record);
    const std::string page = reportPage(*record).value();
    CHECK(has(page, "Soaking"));
    CHECK(has(page, "no rollout&#39;s timeline"));
  }
  CHECK_FALSE(reportPage({}));
  CHECK(textOf(pointsIn("5:1 x 3:2 7:-1 9:9:9 8:0")) == "5:1 8:0");
}

TEST_CASE("a pool is Available only once it has come up, and while a node is Ready") {
  Record record{.backend = "exoscale",
                .applied = PoolSpec{"workers", "workers", 1},
                .conditions = {{"Available", {false, "Started"}}}};
  Snapshot snapshot;
  snapshot.nodes["n"] = {.name = "n", .labels = {{keys::pool, "workers"}}, .ready = true};
  CHECK(availabilityOf(record, snapshot, start).reason == "NotCreated");
  record.conditions["Available"] = {true, "AsExpected"};
  snapshot.nodes["n"].ready = false;
  record.conditions["Available"] = availabilityOf(record, snapshot, start);
  CHECK_FALSE(record.conditions["Available"].holds);
  CHECK_FALSE(neverCameUp(record));
  snapshot.nodes["n"].ready = true;
  CHECK(availabilityOf(record, snapshot, start).holds);
}

TEST_CASE("nodes look left behind if neither their lineage nor their owner has a record") {
  Snapshot snapshot;
  snapshot.nodes["known"].labels = PoolMarks{"a", "me"}.toLabels();
  snapshot.nodes["taken-over"].labels = PoolMarks{"b", "me"}.toLabels();
  snapshot.nodes["stray"].labels = PoolMarks{"c", "other"}.toLabels();
  snapshot.nodes["native"] = {};
  CHECK(nodesWithoutRecord({{"a", "workers", "me"}}, snapshot) ==
        Table<std::vector<std::string>>{{"c", {"stray"}}});
}

}  // namespace
}  // namespace snp::cli
