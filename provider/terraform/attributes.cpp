#include "terraform/attributes.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "resource/schema.h"

namespace snp::terraform {
namespace {

using Kind = Attribute::Kind;

struct Naming {
  std::string_view inPulumi;
  std::string_view inTerraform;
  std::string_view namedBy;
};

// A type that is not listed goes by its own name, in snake_case.
constexpr std::array namings = {Naming{"SafeNodePool", "pool", "name"}, Naming{"NodePoolGuard", "guard"},
                                Naming{"FleetGate", "gate"}, Naming{"getDrift", "drift"}};

Attribute attributeOf(const std::string& key, const Json& property, bool input);

std::vector<Attribute> membersOf(const Json& properties, const Json& required, bool input) {
  std::vector<Attribute> members;
  for (const auto& [key, property] : properties.items()) {
    members.push_back(attributeOf(key, property, input));
    members.back().required =
        input && std::find(required.begin(), required.end(), Json(key)) != required.end();
  }
  return members;
}

bool hasDefaults(const Attribute& attribute) {
  return !attribute.fallback.is_null() || std::ranges::any_of(attribute.members, hasDefaults);
}

Attribute attributeOf(const std::string& key, const Json& property, bool input) {
  Attribute attribute{.key = key,
                      .name = snakeCase(key),
                      .description = withTerraformNames(JsonView(property)["description"].text()),
                      .input = input,
                      .sensitive = JsonView(property)["secret"].flag(),
                      .isCarried = ruleOf(property, "carried") == true,
                      .fallback = input ? defaultOf(property) : Json()};
  if (const Json& format = ruleOf(property, "format"); format.is_string()) attribute.format = format;
  const Json& type = typeOf(property);
  const std::string& kind = JsonView(type)["type"].text();
  if (type.contains("properties")) {
    attribute.members = membersOf(type["properties"], member(type, "required"), input);
  } else if (kind == "array") {
    attribute.members = {attributeOf("", member(type, "items"), input)};
    // Terraform tells a set's elements apart by their values, so filling in a default would make another.
    attribute.kind =
        ruleOf(property, "unordered") == true && !hasDefaults(attribute) ? Kind::set : Kind::list;
  } else if (kind == "object") {
    attribute.members = {attributeOf("", member(type, "additionalProperties"), input)};
    attribute.kind = Kind::map;
  } else if (kind == "integer" || kind == "number") {
    attribute.kind = Kind::number;
  } else {
    attribute.kind = kind == "boolean" ? Kind::boolean : Kind::string;
  }
  return attribute;
}

Type namedType(const std::string& token, JsonView entry) {
  const std::string last = token.substr(token.rfind(':') + 1);
  const auto* naming = std::ranges::find(namings, last, &Naming::inPulumi);
  const bool listed = naming != namings.end();
  return {"safenodepool_" + (listed ? std::string(naming->inTerraform) : snakeCase(last)),
          token,
          listed ? std::string(naming->namedBy) : "",
          {.description = withTerraformNames(entry["description"].text())}};
}

Type resourceType(const std::string& token, const Json& entry) {
  Type type = namedType(token, entry);
  auto& members = type.root.members;
  members = membersOf(member(entry, "inputProperties"), member(entry, "requiredInputs"), true);
  for (Attribute& attribute : members) {
    if (attribute.key != type.namedBy) continue;
    attribute.required = true;
    attribute.description =
        "The name in the cloud, and the value of the node label `safenodepool/pool`. Give each resource of a "
        "cluster its own.";
  }
  for (Attribute& output : membersOf(member(entry, "properties"), {}, false)) {
    if (type.root.find(output.key) == nullptr) members.push_back(std::move(output));
  }
  members.push_back(
      {.name = idName, .description = "Stays the same for the resource's life.", .kind = Kind::string});
  // Not in the private data, which Terraform withholds when it destroys a tainted resource.
  members.push_back(
      {.name = notesName,
       .description = "What the provider remembers between runs. Not for use in a configuration.",
       .kind = Kind::string,
       .sensitive = true});
  return type;
}

Type dataSourceType(const std::string& token, const Json& entry) {
  Type type = namedType(token, entry);
  const Json& arguments = typeOf(member(entry, "inputs"));
  const Json& results = typeOf(member(entry, entry.contains("outputs") ? "outputs" : "returnType"));
  type.root.members = membersOf(member(arguments, "properties"), member(arguments, "required"), true);
  for (Attribute& result : membersOf(member(results, "properties"), {}, false)) {
    // Arguments and results share one object here.
    if (type.root.find(result.key) != nullptr) result.name = "result_" + result.name;
    type.root.members.push_back(std::move(result));
  }
  return type;
}

void collectKeys(const Json& value, Names& keys) {
  if (!value.is_object()) return;
  for (const auto& [key, child] : value.items()) {
    if (key == "properties" || key == "inputProperties") {
      for (const auto& property : child.items()) keys.insert(property.key());
    }
    collectKeys(child, keys);
  }
}

bool namesAnInput(const std::string& word, std::string_view before) {
  static const Names keys = [] {
    Names all;
    collectKeys(schemaDocument(), all);
    return all;
  }();
  // Deployments and budgets have these too.
  if (word == "maxSurge" || word == "maxUnavailable") return before.ends_with("rollout.");
  const bool usersText = before.ends_with('"') || before.ends_with('/') || before.ends_with('-');
  return !usersText && word != "nodeSelector" && keys.contains(word);
}

}  // namespace

const Attribute* Attribute::find(const std::string& memberKey) const {
  const auto found = std::ranges::find(members, memberKey, &Attribute::key);
  return memberKey.empty() || found == members.end() ? nullptr : &*found;
}

Types Types::of(const Json& document) {
  const Json& provider = member(document, "provider");
  Types types{
      {.description = JsonView(provider)["description"].text(),
       .members = membersOf(member(provider, "inputProperties"), member(provider, "requiredInputs"), true)}};
  for (const auto& [token, entry] : member(document, "resources").items()) {
    types.resources.push_back(resourceType(token, entry));
  }
  for (const auto& [token, entry] : member(document, "functions").items()) {
    types.dataSources.push_back(dataSourceType(token, entry));
  }
  return types;
}

std::string snakeCase(const std::string& key) {
  std::string name;
  for (size_t at = 0; at < key.size(); ++at) {
    if (at > 0 && absl::ascii_isupper(key[at]) && !absl::ascii_isupper(key[at - 1])) name += '_';
    name += absl::ascii_tolower(key[at]);
  }
  return name;
}

std::string withTerraformNames(const std::string& text) {
  std::string result;
  for (auto at = text.begin(); at != text.end();) {
    const std::string word(at, std::find_if_not(at, text.end(), absl::ascii_isalnum));
    if (word.empty()) {
      result += *at++;
      continue;
    }
    result += namesAnInput(word, result) ? snakeCase(word) : word;
    at += std::ssize(word);
  }
  return result;
}

}  // namespace snp::terraform
