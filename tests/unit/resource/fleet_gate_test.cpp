#include "resource/fleet_gate.h"

#include <doctest/doctest.h>

#include <fstream>

#include "fake_clock.h"

namespace snp {
namespace {

struct StoredGate {
  FakeClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  EngineCall call{{clock, cancellation, reporter}, Json::object(), "urn", "gate"};
  Json sample = Json::parse(std::ifstream(FIXTURES_DIR "/state/gate-format-1.json"));
  Json program = sample["program"];
  Stored stored{"gate-1", sample["state"]};
  FleetGate gate;
};

TEST_CASE_FIXTURE(StoredGate, "a gate's first state format shows no change") {
  const auto diff = gate.diff(call, stored, program);
  REQUIRE(diff);
  CHECK(diff->changes.empty());
}

TEST_CASE_FIXTURE(StoredGate,
                  "an unreadable cluster stops a new version, but no create and no other change") {
  program["stages"][0]["wait"] = "1h";
  CHECK_FALSE(gate.update(call, stored, program).error);
  program["version"] = "v1.34";
  CHECK_FALSE(gate.create(call, program).error);
  CHECK(failedWith(gate.preview(call, stored, program), ErrorKind::blocked));
  CHECK_FALSE(gate.update(call, stored, program).stored);
  program["stages"][0]["kubeconfig"] = unknownValue();
  CHECK(gate.preview(call, stored, program));
}

TEST_CASE_FIXTURE(StoredGate, "a gate's stage must be listed, and each entry must name a cluster") {
  program["stage"] = "qa";
  program["stages"][0].erase("kubeconfig");
  const auto problems = gate.check(call, program).problems;
  REQUIRE(problems.size() == 2);
  CHECK(problems[0].path == "stages[0]");
  CHECK(problems[1].path == "stage");
}

}  // namespace
}  // namespace snp
