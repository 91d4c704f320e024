#include "resource/carried_settings.h"

#include <algorithm>

#include "resource/pool_inputs.h"
#include "resource/schema.h"

namespace snp {
namespace {

// The key of a block that another spelling stands for.
std::string originalOf(const Backend& backend, const std::string& key) {
  const Json& original = Shape::ofInputs(poolToken).child(backend.key()).rule(key, "aliasOf");
  return original.is_string() ? original.get<std::string>() : key;
}

}  // namespace

Json machineSettingsIn(const Backend& backend, const Json& found) {
  Json settings = Json::object();
  if (!member(found, "taints").empty()) settings["taints"] = member(found, "taints");
  const Json& block = member(found, backend.key());
  const Fields fields = backend.fieldsOf(block).fields;
  for (const auto& item : block.items()) {
    const std::string prefix = "/" + originalOf(backend, item.key()) + "/";
    if (std::ranges::any_of(fields,
                            [&](const auto& field) { return (field.first + "/").starts_with(prefix); }))
      settings[backend.key()][item.key()] = item.value();
  }
  return settings;
}

Json unnamedAmong(const Backend& backend, const Json& settings, const Json& inputs) {
  Json unnamed = Json::object();
  if (settings.contains("taints") && !inputs.contains("taints"))
    unnamed["taints"] = member(settings, "taints");
  Names named;
  for (const auto& item : member(inputs, backend.key()).items())
    named.insert(originalOf(backend, item.key()));
  for (const auto& [key, value] : member(settings, backend.key()).items()) {
    if (!named.contains(originalOf(backend, key))) unnamed[backend.key()][key] = value;
  }
  return unnamed;
}

Json withCarried(Json inputs, const Json& carried) {
  if (carried.is_object()) inputs.update(carried, true);
  return inputs;
}

std::vector<std::string> pathsOf(const Json& carried) {
  std::vector<std::string> paths;
  for (const auto& [key, value] : carried.items()) {
    if (!value.is_object()) {
      paths.push_back(key);
      continue;
    }
    for (const auto& item : value.items()) paths.push_back(childPath(key, item.key()));
  }
  return paths;
}

}  // namespace snp
