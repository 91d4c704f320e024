#include "cli/rollout_flags.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "kube/yaml.h"
#include "net/user_file.h"
#include "resource/pool_inputs.h"
#include "resource/rollout_input.h"

namespace snp::cli {
namespace {

// The schema's rule `flag` puts a setting into one of these. A command with a later group has the earlier
// too.
enum class Group { pace, verdict, steering };
constexpr std::array groupNames{"pace", "verdict", "steering"};

struct Flag {
  std::string name;
  std::string key;
  std::string placeholder;
  std::string help;
  Group group;
};

constexpr const char* overrideFlag = "--override";
constexpr const char* overrideExample = "'{namespace: shop, workload: db, move: evict}'";
constexpr const char* allowDowntimeFlag = "--allow-downtime";

Shape rolloutShape() {
  return Shape::ofInputs(poolToken).child("rollout");
}

// "readyTimeout" is "--ready-timeout".
std::string flagNameOf(const std::string& key) {
  std::string name = "--";
  for (const char letter : key)
    name += std::isupper(letter) != 0 ? std::string{'-', letter} : std::string{letter};
  return lowerCase(name);
}

std::string placeholderOf(JsonView property) {
  std::vector<std::string> choices;
  for (const JsonView choice : JsonView(typeOf(property.json()))["enum"].items())
    choices.push_back(choice["value"].text());
  if (!choices.empty()) return join(choices, "|");
  if (property["type"].text() == "string") return "DURATION";
  return property["items"]["type"].text() == "string" ? "LIST" : "YAML";
}

std::string helpOf(JsonView property, const std::string& placeholder) {
  const std::string& description = property["description"].text();
  std::string help = description.substr(0, std::min(description.find(". "), description.size() - 1));
  if (placeholder == "LIST") return help + ", such as 1,25%";
  if (placeholder == "YAML") return help + ", as in the program, or @FILE";
  return fmt::format("{} (default: {})", help, property["default"].text());
}

std::vector<Flag> flags() {
  std::vector<Flag> all{{allowDowntimeFlag, "requireZeroDowntime", "",
                         "Accept every gap and failed request that the plan names", Group::pace},
                        {"--require-zero-downtime", "requireZeroDowntime", "",
                         "Refuse them, whatever the stack's last apply said", Group::pace}};
  for (const auto& [key, property] : rolloutShape().properties().items()) {
    const auto* group = std::ranges::find(groupNames, JsonView(ruleOf(property, "flag")).text());
    if (group == groupNames.end()) continue;
    const std::string placeholder = placeholderOf(property);
    all.push_back({flagNameOf(key), key, placeholder, helpOf(property, placeholder),
                   static_cast<Group>(group - groupNames.begin())});
  }
  std::ranges::stable_sort(all, {}, &Flag::group);
  return all;
}

std::vector<Option> withFlags(std::vector<Option> options, Group last) {
  options.push_back(
      {overrideFlag, "ENTRY", "An entry of rollout.overrides; may be repeated", Option::Use::repeated});
  for (const Flag& flag : flags()) {
    if (flag.group <= last) options.push_back({flag.name, flag.placeholder, flag.help});
  }
  return options;
}

// "overrides[1].move" is "--override 2, move".
std::string flagFor(std::string_view path) {
  if (path.starts_with("rollout.")) path.remove_prefix(path.find('.') + 1);
  for (const Flag& flag : flags()) {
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
  if (placeholder.empty()) return Json(flag.name != allowDowntimeFlag);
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
  for (const Flag& flag : flags()) {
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
