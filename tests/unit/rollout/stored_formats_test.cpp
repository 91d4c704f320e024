#include <doctest/doctest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/node_marks.h"
#include "rollout/record/record.h"

// The samples are what clusters hold. A change of format adds new ones, and edits none.
namespace snp {
namespace {

std::string sample(const std::string& name) {
  const std::ifstream file(FIXTURES_DIR "/record/" + name);
  REQUIRE(file.is_open());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

// From the lines "<section> <key>=<value>".
Labels entries(const std::string& name, const std::string& section) {
  Labels found;
  for (const auto& line : split(sample(name), '\n')) {
    if (!line.starts_with(section + " ")) continue;
    const std::string entry = line.substr(section.size() + 1);
    found[entry.substr(0, entry.find('='))] = entry.substr(entry.find('=') + 1);
  }
  return found;
}

TEST_CASE("a record of format 1 opens") {
  const auto record = decodeRecord({"safenodepool-x", "1", {{"record.json", sample("record-1.json")}}});
  REQUIRE(record);
  CHECK(record->lineage == "5f1c0a9e7b3d2c48");
  REQUIRE(record->applied);
  CHECK(record->applied->size == 3);
  CHECK(record->applied->machines.taints == std::vector<Taint>{{"team", "shop", "NoSchedule"}});
  CHECK(valueOf(record->applied->machines.fields, "/diskSize") == "100");
  CHECK(record->conditions.at("Available").holds);
  REQUIRE(record->history.size() == 1);
  CHECK(record->history.front().outcome == "Finished");
  CHECK(record->history.front().phases.size() == 1);
}

TEST_CASE("what a run of format 1 left unfinished becomes a change, with all that people had said") {
  const Record record =
      decodeRecord({"safenodepool-x", "1", {{"record.json", sample("record-1-paused.json")}}}).value();
  const Change change = record.change.value_or(Change{});
  CHECK(change.target.spec == "9d2f6b1c03a7e845");
  CHECK((change.paused && change.promoted && change.hold == Hold::beforeRemoval));
  CHECK(change.state == ChangeState::moving);
  CHECK(change.decidedAt == parseTime("2026-03-01T09:00:00Z"));
  CHECK(change.openDeletion.poolId == "p1");
  CHECK(record.log.receipt.extraMachines == 3);
  CHECK(decodeRecord({"safenodepool-x", "2", encodeRecord(record)})->change == change);
}

TEST_CASE("a record of format 2 opens, and is written back whole") {
  const std::string text = sample("record-2.json");
  const Record record = decodeRecord({"safenodepool-x", "1", {{"record.json", text}}}).value();
  CHECK(record.change.value_or(Change{}).drain.soaked == 10min);
  CHECK(record.log.receipt.text() ==
        "Services with no ready endpoint: shop/db for 9s. Pods that stopped while listed: 1 of shop/db. Not "
        "observed: 3s of 20m. Extra machine-hours: 1.00.");
  const Json stored = Json::parse(text);
  const Json written = Json::parse(encodeRecord(record).at("record.json"));
  for (const auto& [key, value] : stored.items()) CHECK(written.at(key).dump() == value.dump());
}

TEST_CASE("a record of a later format is refused") {
  const auto record = decodeRecord({"safenodepool-x", "1", {{"record.json", R"({"format": 99})"}}});
  REQUIRE(failedWith(record, ErrorKind::blocked));
  CHECK(record.error().message.find("later release") != std::string::npos);
}

TEST_CASE("a node's marks of format 1 open, and can be taken off") {
  Node node{.name = "n", .labels = entries("node-1.txt", "label")};
  node.annotations = entries("node-1.txt", "annotation");
  node.unschedulable = true;
  const NodeMarks marks = NodeMarks::of(node);
  CHECK((marks.leaving && marks.cordoned && marks.excluded && !marks.shielded));
  CHECK(marks.baselines == Baselines{{"uid-db", {2, true, true}}, {"uid-web", {3}}});
  CHECK(marks.madeFrom == "9d2f6b1c03a7e845");
  const auto patch = patchToward(node, markedBy(node), {});
  REQUIRE(patch);
  CHECK(patch->unschedulable == false);
  CHECK(patch->labels.at("kubernetes.io/hostname") == "n");
}

TEST_CASE("the optional parts of format 1 open") {
  const NodeMarks marks = NodeMarks::of({.annotations = entries("node-1-removing.txt", "annotation")});
  CHECK(marks.removing);
  CHECK(marks.baselines ==
        Baselines{{"uid-db", {2, true, false, true}}, {"uid-web", {3, false, false, false, 48, 7}}});
  const Record record =
      decodeRecord({"safenodepool-x", "1", {{"record.json", sample("record-1-pools.json")}}}).value();
  CHECK(record.history.at(0).marksRemovals);
  CHECK(record.pools.at("p1") ==
        PoolMarks{.lineage = record.lineage, .stage = Stage::changing, .deleting = true});
}

TEST_CASE("a detached pod's note of format 1 opens, and a later one is left alone") {
  Pod pod{.annotations = entries("pod-1.txt", "annotation")};
  const auto note = Detachment::of(pod);
  REQUIRE(note);
  CHECK(note->replicaSetUid == "uid-web-rs");
  CHECK(note->templateHash == "6d4cf56db6");
  CHECK(note->generation == 7);
  CHECK(note->replicas == 3);
  pod.annotations.begin()->second.replace(0, 2, "v2");
  CHECK_FALSE(Detachment::of(pod));
}

}  // namespace
}  // namespace snp
