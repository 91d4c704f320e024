#include "resource/fleet_stages.h"

#include "cloud/fields.h"
#include "kube/yaml.h"
#include "net/user_file.h"
#include "resource/schema.h"

namespace snp {
namespace {

// Raise it only if a reader of the last format would misread the new one.
constexpr int jsonFormat = 1;

// A stage may have credentials of its own.
Json configOf(const Json& stage, Json config) {
  for (const auto& [key, property] : Shape::ofConfig().properties().items()) {
    if (!stage.contains(key)) continue;
    config[key] = member(stage, key);
    if (member(property, "secret") == true) std::ignore = Secret(JsonView(stage)[key].text());
  }
  return config;
}

fleet::Member memberOf(JsonView stage, const Json& providerConfig) {
  const std::string& name = stage["name"].text();
  fleet::Member result{
      {name, name, parseDuration(stage["wait"].text()).value_or(0s), stage["approval"].flag()}};
  result.kubeconfig.text = stage["kubeconfig"].text();
  for (const Backend* backend : backends()) {
    const Json& block = member(stage, backend->key());
    if (block.is_null()) continue;
    result.blank.name = JsonView(block)["cluster"].text();
    result.connectCloud = [backend, block, config = configOf(stage.json(), providerConfig)](
                              const PoolSpec& spec, const Context& context) {
      return backend->connect(withFields(block, spec), config, "", context);
    };
  }
  return result;
}

}  // namespace

std::vector<InputProblem> stageProblems(const Json& stages) {
  InputProblems problems;
  if (!stages.is_array()) return problems;
  if (stages.empty()) problems.push_back({"stages", "is empty. List every cluster of the fleet"});
  Names names;
  for (size_t index = 0; index < stages.size(); ++index) {
    const Json& stage = stages[index];
    if (containsUnknown(stage)) continue;
    const std::string path = childPath("stages", index);
    // The default kubeconfig may lead to any cluster, so an empty one does not count.
    int ways = JsonView(stage)["kubeconfig"].text().empty() ? 0 : 1;
    for (const Backend* backend : backends()) ways += stage.contains(backend->key()) ? 1 : 0;
    if (ways != 1) problems.push_back({path, "needs either a kubeconfig or one cloud block"});
    for (const Backend* backend : backends()) {
      if (auto problem = backend->credentialsProblem(stage)) problems.push_back({path, std::move(*problem)});
    }
    const std::string& name = JsonView(stage)["name"].text();
    if (!names.insert(name).second && JsonView(stages[index - 1])["name"].text() != name &&
        !containsUnknown(stages[index - 1])) {
      problems.push_back({path, "has the name of an earlier stage. List the clusters of a stage together"});
    }
  }
  return problems;
}

std::vector<fleet::Member> membersOf(const Json& stages, const Json& providerConfig) {
  std::vector<fleet::Member> members;
  for (const Json& stage : stages) {
    auto& added = members.emplace_back(memberOf(stage, providerConfig));
    // Nothing else tells apart the kubeconfigs of one stage.
    size_t sharing = 0;
    for (const Json& other : stages) sharing += JsonView(other)["name"].text() == added.blank.stage ? 1 : 0;
    if (sharing > 1 && !added.connectCloud) added.blank.name = childPath("stages", members.size() - 1);
  }
  return members;
}

Result<std::vector<fleet::Member>> parseMembers(const std::vector<std::string>& texts) {
  Json stages = Json::array();
  for (const auto& text : texts) {
    SNP_LET(stage, textOrFile(text).and_then(parseYamlOrJson));
    stages.push_back(std::move(stage));
  }
  Checked checked = Shape::ofArguments(driftToken).check({{"stages", stages}});
  if (checked.problems.empty()) checked.problems = stageProblems(member(checked.value, "stages"));
  if (!checked.problems.empty()) return fail(errorOf(checked.problems));
  return membersOf(member(checked.value, "stages"), Json::object());
}

Json jsonOf(const fleet::Report& report) {
  Json clusters = Json::array();
  for (const auto& cluster : report) {
    Json drift = Json::array();
    for (const auto& [pool, field, declared, found, id] : cluster.drift()) {
      drift.push_back({{"pool", redact(pool)},
                       {"field", redact(field)},
                       {"declared", redact(declared)},
                       {"found", redact(found)},
                       {"driftId", id}});
    }
    clusters.push_back({{"stage", redact(cluster.stage)},
                        {"cluster", redact(cluster.name)},
                        {"state", cluster.state()},
                        {"detail", redact(cluster.problem)},
                        {"drift", drift}});
  }
  return {{"drifted", hasDrift(report)}, {"complete", isComplete(report)}, {"clusters", clusters}};
}

std::string jsonTextOf(const fleet::Report& report) {
  Json json = jsonOf(report);
  json["format"] = jsonFormat;
  return jsonText(json);
}

}  // namespace snp
