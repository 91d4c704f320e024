#include "resource/steering_input.h"

#include <algorithm>

#include "base/text.h"

namespace snp {
namespace {

constexpr Duration longestWindow = 24h * 7;

std::string trimmed(std::string_view text) {
  return std::string(trim(text));
}

Secret secretHeader(const std::string& value) {
  // A server may echo the token without the word "Bearer".
  if (const size_t space = value.rfind(' '); space != std::string::npos)
    const Secret taught(value.substr(space + 1));
  return Secret(value);
}

Endpoint endpointOf(JsonView given) {
  Endpoint endpoint{Secret(trimmed(given["url"].text())), ServiceAddress::parse(given["service"].text())};
  for (const auto& [name, value] : given["headers"].textMap())
    endpoint.headers[name] = secretHeader(trimmed(value));
  if (given["status"].wholeNumber()) endpoint.status = given["status"].count();
  return endpoint;
}

std::optional<double> numberOf(JsonView given) {
  return given.json().is_number() ? std::optional(given.json().get<double>()) : std::nullopt;
}

Check checkOf(JsonView given) {
  Check check{.name = given["name"].text(), .command = given["command"].texts()};
  check.failureLimit = given["failureLimit"].count(check.failureLimit);
  check.interval = parseDuration(given["interval"].text()).value_or(check.interval);
  if (const JsonView query = given["prometheus"]; query.present()) {
    check.kind = Check::Kind::prometheus;
    check.endpoint = endpointOf(query);
    check.query = query["query"].text();
    check.min = numberOf(query["min"]);
    check.max = numberOf(query["max"]);
  } else if (given["http"].present()) {
    check.kind = Check::Kind::http;
    check.endpoint = endpointOf(given["http"]);
  }
  return check;
}

bool isKnownObject(JsonView given) {
  return given.isObject() && !containsUnknown(given.json());
}

std::optional<Hook> hookOf(JsonView given) {
  if (!isKnownObject(given)) return std::nullopt;
  return Hook{given["command"].texts(), endpointOf(given["http"])};
}

std::optional<Window> windowOf(JsonView given) {
  if (!isKnownObject(given)) return std::nullopt;
  Window window{.start = parseTimeOfDay(given["start"].text()).value_or(0s),
                .length = parseDuration(given["duration"].text()).value_or(0s),
                .timeZone = trimmed(given["timeZone"].text())};
  for (const auto& name : given["days"].texts()) {
    if (const auto day = parseWeekday(name)) window.days.insert(*day);
  }
  return window;
}

class ProblemFinder {
 public:
  InputProblems find(JsonView rollout) && {
    checkSteps(rollout["steps"]);
    Names names;
    size_t index = 0;
    for (const JsonView check : rollout["checks"].items()) {
      const std::string path = childPath("rollout.checks", index++);
      checkCall(check, path, {"prometheus", "http", "command"});
      checkBounds(check["prometheus"], path + ".prometheus");
      if (const std::string& name = check["name"].text(); !name.empty() && !names.insert(name).second)
        add(path + ".name", "is the name of an earlier check too. Give each its own");
    }
    for (const char* hook : {"beforeNode", "afterNode"})
      checkCall(rollout["hooks"][hook], childPath("rollout.hooks", hook), {"command", "http"});
    if (parseDuration(rollout["window"]["duration"].text()) > longestWindow)
      add("rollout.window.duration",
          "is longer than 7d, so the window would never close. Shorten it, or leave the window out");
    return std::move(problems_);
  }

 private:
  void add(std::string path, std::string reason) {
    problems_.push_back({std::move(path), std::move(reason)});
  }

  void checkSteps(JsonView steps) {
    std::optional<Amount> last;
    size_t index = 0;
    for (const JsonView given : steps.items()) {
      const auto step = Amount::parse(given.text());
      if (step && last && step->percent == last->percent && step->value <= last->value) {
        add(childPath("rollout.steps", index),
            "is no more than the step before it. Steps count from the start: write [1, 2, 3], not [1, 1, 1]");
      }
      last = step;
      ++index;
    }
  }

  void checkOneOf(JsonView given, const std::string& path, const std::vector<std::string>& keys) {
    const auto count =
        std::ranges::count_if(keys, [&](const std::string& key) { return given.contains(key); });
    if (count != 1) add(path, "needs exactly one of " + join(keys, ", "));
  }

  void checkCall(JsonView call, const std::string& path, const std::vector<std::string>& kinds) {
    if (!call.isObject()) return;
    checkOneOf(call, path, kinds);
    const Json& command = call["command"].json();
    if (command.is_array() && (command.empty() || JsonView(command.front()).scalar().empty()))
      add(path + ".command", "is empty. Give the program, and then each argument as an entry of its own");
    for (const char* kind : {"prometheus", "http"}) checkEndpoint(call[kind], childPath(path, kind));
  }

  void checkEndpoint(JsonView endpoint, const std::string& path) {
    if (!endpoint.isObject()) return;
    checkOneOf(endpoint, path, {"url", "service"});
    const auto isAuthorization = [](const std::string& name) { return lowerCase(name) == "authorization"; };
    if (endpoint.contains("service") && std::ranges::any_of(endpoint["headers"].keys(), isAuthorization))
      add(path + ".headers",
          "has Authorization, which the API server does not pass on to a service. Use a url");
  }

  void checkBounds(JsonView query, const std::string& path) {
    if (!query.isObject()) return;
    if (!query.contains("min") && !query.contains("max"))
      add(path, "has no bound. Give it a min, a max or both");
    const auto min = numberOf(query["min"]);
    const auto max = numberOf(query["max"]);
    if (min && max && *min > *max) add(path + ".min", "is above max, so no value could pass");
  }

  InputProblems problems_;
};

}  // namespace

void readSteering(JsonView rollout, RolloutSettings& settings) {
  for (const auto& text : rollout["steps"].texts()) {
    if (const auto step = Amount::parse(text)) settings.steps.push_back(*step);
  }
  settings.hold = parseHold(rollout["hold"].text()).value_or(Hold::never);
  for (const JsonView check : rollout["checks"].items()) {
    if (isKnownObject(check)) settings.checks.push_back(checkOf(check));
  }
  settings.beforeNode = hookOf(rollout["hooks"]["beforeNode"]);
  settings.afterNode = hookOf(rollout["hooks"]["afterNode"]);
  for (const auto& url : rollout["notify"].texts()) settings.notify.emplace_back(trimmed(url));
  settings.window = windowOf(rollout["window"]);
  settings.runFor = parseDuration(rollout["runFor"].text());
}

InputProblems steeringProblems(const Json& rollout) {
  return ProblemFinder().find(rollout);
}

}  // namespace snp
