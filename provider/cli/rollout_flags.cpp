#include "cli/rollout_flags.h"

#include <array>

#include "base/text.h"
#include "kube/yaml.h"
#include "net/user_file.h"
#include "resource/pool_inputs.h"
#include "resource/rollout_input.h"

namespace snp::cli {
namespace {

enum class Group { pace, verdict, steering };

struct Flag {
  const char* name;
  const char* key;
  const char* placeholder;
  const char* help;
  Group group;
};

constexpr const char* overrideFlag = "--override";
constexpr const char* overrideExample = "'{namespace: shop, workload: db, move: evict}'";
constexpr std::array flags = {
    Flag{"--allow-downtime", "requireZeroDowntime", "",
         "Accept every gap and failed request that the plan names", Group::pace},
    Flag{"--require-zero-downtime", "requireZeroDowntime", "",
         "Refuse them, whatever the stack's last apply said", Group::pace},
    Flag{"--traffic-delay", "trafficDelay", "DURATION",
         "How long a pod is out of its Services before it stops", Group::pace},
    Flag{"--timeout", "timeout", "DURATION", "The longest time without progress", Group::pace},
    Flag{"--ready-timeout", "readyTimeout", "DURATION", "The longest wait for one node or pod", Group::pace},
    Flag{"--settle", "settle", "DURATION", "From a ready replacement to the eviction", Group::pace},
    Flag{"--deregister-delay", "deregisterDelay", "DURATION", "For load balancers to notice a change",
         Group::pace},
    Flag{"--soak", "soak", "DURATION", "How long all must stay healthy afterwards", Group::verdict},
    Flag{"--on-failure", "onFailure", "rollback|pause", "When moved pods are unhealthy", Group::verdict},
    Flag{"--steps", "steps", "LIST", "Shares of the nodes to empty and soak first, such as 1,25%",
         Group::steering},
    Flag{"--checks", "checks", "YAML", "The list of rollout.checks, or @FILE", Group::steering},
    Flag{"--hooks", "hooks", "YAML", "The map of rollout.hooks, or @FILE", Group::steering},
    Flag{"--window", "window", "YAML", "The map of rollout.window", Group::steering},
};

Shape rolloutShape() {
  return Shape::ofInputs(poolToken).child("rollout");
}

std::vector<Option> withFlags(std::vector<Option> options, Group last) {
  options.push_back(
      {overrideFlag, "ENTRY", "An entry of rollout.overrides; may be repeated", Option::Use::repeated});
  for (const Flag& flag : flags) {
    if (flag.group > last) continue;
    const std::string& usual = JsonView(rolloutShape().properties())[flag.key]["default"].text();
    options.push_back({flag.name, flag.placeholder,
                       usual.empty() ? flag.help : fmt::format("{} (default: {})", flag.help, usual)});
  }
  return options;
}

// "overrides[1].move" is "--override 2, move".
std::string flagFor(std::string_view path) {
  if (path.starts_with("rollout.")) path.remove_prefix(path.find('.') + 1);
  for (const Flag& flag : flags) {
    if (path == flag.key) return flag.name;
    if (flag.group == Group::steering && path.starts_with(flag.key)) return fmt::format("--{}", path);
  }
  const size_t open = path.find('[');
  const size_t close = path.find(']');
  if (close == std::string_view::npos) return overrideFlag;
  const auto index = parseInteger(path.substr(open + 1, close - open - 1)).value_or(0);
  std::string_view field = path.substr(close + 1);
  if (field.starts_with('.')) field.remove_prefix(1);
  return fmt::format("{} {}{}{}", overrideFlag, index + 1, field.empty() ? "" : ", ", field);
}

Result<Json> valueOf(const Flag& flag, const std::string& text) {
  const std::string_view placeholder = flag.placeholder;
  if (placeholder.empty()) return Json(std::string_view(flag.name) != "--allow-downtime");
  if (placeholder == "LIST") return Json(split(text, ','));
  if (placeholder != "YAML") return Json(text);
  auto parsed = textOrFile(text).and_then(parseYamlOrJson);
  if (!parsed) return failWhile(flag.name, parsed.error());
  return parsed;
}

}  // namespace

std::vector<Option> withPaceFlags(std::vector<Option> options) {
  return withFlags(std::move(options), Group::pace);
}

std::vector<Option> withRolloutFlags(std::vector<Option> options) {
  return withFlags(std::move(options), Group::verdict);
}

std::vector<Option> withSteeringFlags(std::vector<Option> options) {
  return withFlags(std::move(options), Group::steering);
}

Result<RolloutSettings> settingsFrom(const Arguments& arguments, const std::string& recorded) {
  Json rollout = Json::object();
  for (const Flag& flag : flags) {
    if (!arguments.has(flag.name)) continue;
    SNP_LET(value, valueOf(flag, arguments.text(flag.name)));
    rollout[flag.key] = std::move(value);
  }
  for (const auto& text : arguments.all(overrideFlag)) {
    auto entry = parseYamlOrJson(text);
    if (!entry || !entry->is_object()) {
      return fail(ErrorKind::invalid, "{} {}: must be a YAML map, such as {}", overrideFlag,
                  member(rollout, "overrides").size() + 1, overrideExample);
    }
    rollout["overrides"].push_back(std::move(*entry));
  }
  Checked checked = rolloutShape().check(rollout);
  if (checked.problems.empty()) checked.problems = rolloutProblems(checked.value);
  for (auto& problem : checked.problems) problem.path = flagFor(problem.path);
  if (!checked.problems.empty()) return fail(errorOf(checked.problems));
  Json merged = rolloutShape().check(parseJson(recorded).value_or(Json())).value;
  const Json stacksOverrides = member(merged, "overrides");
  for (const auto& given : rollout.items()) merged[given.key()] = member(checked.value, given.key());
  if (rollout.contains("overrides")) {
    for (const Json& entry : stacksOverrides) merged["overrides"].push_back(entry);
  }
  return settingsOf(merged);
}

}  // namespace snp::cli
