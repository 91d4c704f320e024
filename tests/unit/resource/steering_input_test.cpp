#include <doctest/doctest.h>

#include "resource/pool_inputs.h"
#include "resource/rollout_input.h"

namespace snp {
namespace {

Checked checkedRollout(const std::string& text) {
  Checked checked = Shape::ofInputs(poolToken).child("rollout").check(Json::parse(text));
  if (checked.problems.empty()) checked.problems = rolloutProblems(checked.value);
  return checked;
}

TEST_CASE("the settings' own defaults are the schema's") {
  const RolloutSettings declared = settingsOf(checkedRollout("{}").value);
  const RolloutSettings builtIn;
  for (const auto& setting : durationSettings)
    CHECK_MESSAGE(declared.*setting.second == builtIn.*setting.second, std::string(setting.first));
  CHECK(declared.strategy == builtIn.strategy);
  CHECK(declared.maxSurge == builtIn.maxSurge);
  CHECK(declared.maxUnavailable == builtIn.maxUnavailable);
  CHECK(declared.pauseOnFailure == builtIn.pauseOnFailure);
  CHECK(declared.requireZeroDowntime == builtIn.requireZeroDowntime);
  CHECK(declared.hold == builtIn.hold);
}

TEST_CASE("each mistake in steering has one error that names its field") {
  const Labels mistakes = {
      {R"({"steps": [0]})", "steps[0]: must be a count above 0"},
      {R"({"steps": ["150%"]})", "steps[0]: must be a count"},
      {R"({"steps": [1, 1]})", "steps[1]: is no more than the step before"},
      {R"({"hold": "beforeRemove"})", "Did you mean beforeRemoval?"},
      {R"({"checks": [{"name": "a"}]})", "checks[0]: needs exactly one of prometheus, http, command"},
      {R"({"checks": [{"name": "a", "command": "true"}]})", "command: must be a list"},
      {R"({"checks": [{"name": "a", "command": ["x"]}, {"name": "a", "command": ["x"]}]})", "checks[1].name"},
      {R"({"checks": [{"name": "a", "http": {}}]})", "http: needs exactly one of url, service"},
      {R"({"checks": [{"name": "a", "http": {"url": "file:///etc"}}]})", "url: must be a URL"},
      {R"({"checks": [{"name": "a", "http": {"url": "http://a", "headers": {"A": "b\nC: d"}}}]})",
       "one line"},
      {R"({"checks": [{"name": "a", "http": {"service": "a/b:80", "headers": {"Authorization": "x"}}}]})",
       "Use a url"},
      {R"({"checks": [{"name": "a", "prometheus": {"url": "http://a", "query": "up"}}]})", "has no bound"},
      {R"({"checks": [{"name": "a", "prometheus": {"url": "http://a", "query": "up", "max": "5%"}}]})",
       "max: must be a number"},
      {R"({"hooks": {"beforeNode": {"command": []}}})", "beforeNode.command: is empty"},
      {R"({"window": {"start": 1320, "duration": "1h"}})", "start: must be a time of day in quotes"},
      {R"({"window": {"start": "1:00", "duration": "8d"}})", "would never close"},
      {R"({"window": {"start": "1:00", "duration": "1h", "timeZone": "Zurich"}})",
       "timeZone: must be a time zone"},
  };
  for (const auto& mistake : mistakes) {
    const InputProblems problems = checkedRollout(mistake.first).problems;
    const std::string message = errorOf(problems).message;
    CHECK_MESSAGE((problems.size() == 1 && message.find(mistake.second) != std::string::npos), mistake.first,
                  message);
  }
}

TEST_CASE(
    "steering reads the same from stack config, which makes text of numbers and ends secrets in a newline") {
  const Checked checked = checkedRollout(R"({"steps": ["1", "25%"], "notify": ["http://127.0.0.1/T0KEN\n"],
      "checks": [{"name": "a", "failureLimit": "2", "prometheus": {"url": "http://127.0.0.1", "query": "up",
                  "max": "0.05", "headers": {"Authorization": "Bearer s3cr3t-t0ken\n"}}}]})");
  REQUIRE(checked.problems.empty());
  const RolloutSettings settings = settingsOf(checked.value);
  CHECK(settings.steps == std::vector<Amount>{{1}, {25, true}});
  CHECK(settings.notify.at(0).reveal() == "http://127.0.0.1/T0KEN");
  CHECK(settings.checks.at(0).max == 0.05);
  CHECK(settings.checks.at(0).endpoint.headers.at("Authorization").reveal() == "Bearer s3cr3t-t0ken");
  CHECK(redact("got s3cr3t-t0ken") == "got [secret]");
}

}  // namespace
}  // namespace snp
