#include <doctest/doctest.h>

#include <fstream>

#include "fake_clock.h"
#include "resource/node_pool_guard.h"

namespace snp {
namespace {

// A guard as the first release stored it, whose cluster is gone.
struct StoredGuard {
  FakeClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  EngineCall call{{clock, cancellation, reporter}, Json::object(), "urn", "guard"};
  Json sample = Json::parse(std::ifstream(FIXTURES_DIR "/state/guard-format-1.json"));
  Json program = sample["program"];
  Stored stored{"guard-1", sample["state"]};
  NodePoolGuard guard{[](const KubeconfigSource&, const Context&) -> Result<std::unique_ptr<Cluster>> {
    return fail(ErrorKind::unavailable, "no route");
  }};
};

TEST_CASE_FIXTURE(StoredGuard, "a guard's first state format shows no change") {
  const auto diff = guard.diff(call, stored, program);
  REQUIRE(diff);
  CHECK(diff->changes.empty());
  CHECK_FALSE(diff->unfinished);
}

TEST_CASE_FIXTURE(StoredGuard, "a guard that cannot see its nodes is deleted only by force") {
  CHECK(guard.remove(call, stored).error().message.starts_with("Cannot tell whether"));
  stored.state["onDelete"] = "force";
  CHECK(guard.remove(call, stored));
}

TEST_CASE_FIXTURE(StoredGuard, "a failed guard remembers every selector, and is due even with the old one") {
  Json changed = program;
  changed["nodeSelector"]["pool"] = "red";
  const Outcome outcome = guard.update(call, stored, changed);
  CHECK(outcome.error);
  const Stored partial = outcome.stored.value_or(Stored{});
  CHECK(member(partial.state, "__selectors") ==
        Json::parse(R"([{"pool":"blue"},{"pool":"green"},{"pool":"red"}])"));
  CHECK(guard.diff(call, partial, program).value_or(Diff{}).unfinished);
}

TEST_CASE_FIXTURE(StoredGuard, "a guard refuses to hold, since its success deletes the old pool") {
  program["rollout"]["hold"] = "beforeRemoval";
  const auto problems = guard.check(call, program).problems;
  REQUIRE(problems.size() == 1);
  CHECK(problems[0].path == "rollout.hold");
}

TEST_CASE_FIXTURE(StoredGuard, "a guard refuses a selector that would match every node") {
  program["nodeSelector"] = Json::object();
  const auto problems = guard.check(call, program).problems;
  REQUIRE(problems.size() == 1);
  CHECK(problems[0].path == "nodeSelector");
}

}  // namespace
}  // namespace snp
