#include "resource/schema.h"

#include <algorithm>

#include "base/text.h"
#include "resource/formats.h"

namespace snp {
namespace {

const Json& entry(const std::string& section, const std::string& token) {
  return member(member(schemaDocument(), section), token);
}

// `holder` has the rules: a list's or map's own hold for its values.
Json canonicalValue(const Json& property, const Json& holder, const Json& value) {
  const Json& type = typeOf(property);
  if (isUnknown(value)) return value;
  if (type.contains("properties")) return Shape::ofProperty(property).canonical(value);
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (ruleOf(holder, "caseless") == true) return lowerCase(text);
    return canonicalText(ruleOf(holder, "format"), text);
  }
  if (!value.is_structured()) return value;

  Json result = value;
  const Json& element = member(type, value.is_array() ? "items" : "additionalProperties");
  for (Json& child : result) child = canonicalValue(element, holder, child);
  if (ruleOf(holder, "unordered") == true && result.is_array() && !containsUnknown(result)) {
    auto& list = result.get_ref<Json::array_t&>();
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
  }
  return result;
}

bool saysNothing(const Json& value) {
  return value.empty() || (value.is_string() && value.get_ref<const std::string&>().empty());
}

}  // namespace

const Json& schemaDocument() {
  static const Json document = Json::parse(schemaText());
  return document;
}

const Json& typeOf(const Json& property) {
  constexpr std::string_view prefix = "#/types/";
  const std::string& reference = JsonView(property)["$ref"].text();
  return reference.starts_with(prefix) ? entry("types", reference.substr(prefix.size())) : property;
}

const Json& ruleOf(const Json& property, const std::string& name) {
  return member(member(member(property, "language"), "safenodepool"), name);
}

const Json& defaultOf(const Json& property) {
  return property.contains("default") ? property["default"] : ruleOf(property, "default");
}

Shape Shape::ofConfig() {
  return {entry("provider", "inputProperties"), entry("provider", "requiredInputs")};
}

Shape Shape::ofInputs(const std::string& resourceToken) {
  const Json& resource = entry("resources", resourceToken);
  return {member(resource, "inputProperties"), member(resource, "requiredInputs")};
}

Shape Shape::ofOutputs(const std::string& resourceToken) {
  return ofProperty(entry("resources", resourceToken));
}

Shape Shape::ofArguments(const std::string& functionToken) {
  return ofProperty(member(entry("functions", functionToken), "inputs"));
}

Shape Shape::ofProperty(const Json& property) {
  return {member(typeOf(property), "properties"), member(typeOf(property), "required")};
}

bool Shape::needs(const std::string& key) const {
  return std::find(required_->begin(), required_->end(), Json(key)) != required_->end();
}

const Json& Shape::rule(const std::string& key, const std::string& name) const {
  return ruleOf(member(*properties_, key), name);
}

std::vector<std::string> Shape::secretKeys() const {
  std::vector<std::string> keys;
  for (const auto& [key, property] : properties_->items()) {
    if (member(property, "secret") == true) keys.push_back(key);
  }
  return keys;
}

Json Shape::canonical(const Json& value) const {
  // An absent object means its defaults, unless it could not be written without more.
  if (value.is_null() && !required_->empty()) return value;
  Json result = Json::object();
  for (const auto& [key, property] : properties_->items()) {
    const Json& given = member(value, key);
    Json form = canonicalValue(property, property, given.is_null() ? defaultOf(property) : given);
    if (!saysNothing(form)) result[key] = std::move(form);
  }
  return result;
}

}  // namespace snp
