#include "cloud/management/field_rules.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/fields.h"
#include "kube/quantity.h"

namespace snp::management {
namespace {

using Form = FieldRule::Form;
using Pointer = Json::json_pointer;

Json canonicalQuantity(const Json& value) {
  auto bytes = parseQuantity(value.is_string() ? value.get<std::string>() : jsonText(value), Unit::whole);
  if (!bytes) return value;
  const char* suffix = "";
  for (const char* larger : {"Ki", "Mi", "Gi", "Ti"}) {
    if (*bytes == 0 || *bytes % 1024 != 0) break;
    *bytes /= 1024;
    suffix = larger;
  }
  return fmt::format("{}{}", *bytes, suffix);
}

Json canonical(Form form, Json value) {
  if (form == Form::set && value.is_array()) {
    auto& list = value.get_ref<Json::array_t&>();
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
  }
  if (form == Form::duration && value.is_string()) {
    if (const auto duration = parseDuration(value.get<std::string>())) return formatDuration(*duration);
  }
  return form == Form::quantity ? canonicalQuantity(value) : value;
}

Json asInBlock(Form form, const Json& value) {
  if (!value.is_string()) return value;
  const auto& text = value.get_ref<const std::string&>();
  if (form == Form::secondsAsDuration) {
    if (const auto duration = parseDuration(text)) return *duration / 1s;
  }
  if (form == Form::countAsText) {
    if (const auto count = parseInteger(text)) return *count;
  }
  return form == Form::groupAsApiVersion ? Json(text.substr(0, text.find('/'))) : value;
}

Json asInObject(Form form, const Json& value) {
  if (value.is_number() && form == Form::secondsAsDuration) return jsonText(value) + "s";
  if (value.is_number() && form == Form::countAsText) return jsonText(value);
  return value;
}

void store(BlockFields& found, const FieldRule& rule, const Json& given) {
  const Json value = canonical(rule.form, given);
  if (jsonText(value) == rule.byDefault) return;
  setField(rule.change == FieldRule::Change::inPlace ? found.liveFields : found.fields, rule.inBlock, value);
}

}  // namespace

BlockFields fieldsInBlock(const FieldRules& rules, JsonView block) {
  BlockFields found;
  for (const auto& rule : rules) store(found, rule, block.at(rule.inBlock).json());
  return found;
}

BlockFields fieldsInObject(const FieldRules& rules, JsonView object) {
  BlockFields found;
  for (const auto& rule : rules) store(found, rule, asInBlock(rule.form, object.at(rule.inObject).json()));
  return found;
}

void writeFields(const FieldRules& rules, const Fields& before, const Fields& after, Json& object) {
  for (const auto& rule : rules) {
    if (valueOf(before, rule.inBlock) == valueOf(after, rule.inBlock)) continue;
    putAt(object, rule.inObject, asInObject(rule.form, fieldValue(after, rule.inBlock)));
  }
}

std::vector<std::string> uncovered(const FieldRules& rules, const Json& object, const std::string& root) {
  const Json& value = JsonView(object).at(root).json();
  if (value.empty() || std::ranges::find(rules, root, &FieldRule::inObject) != rules.end()) return {};
  if (!value.is_object()) return {root};
  std::vector<std::string> pointers;
  for (const auto& item : value.items()) {
    std::ranges::move(uncovered(rules, object, (Pointer(root) / item.key()).to_string()),
                      std::back_inserter(pointers));
  }
  return pointers;
}

void addEntries(Fields& fields, const std::string& map, const Labels& entries) {
  for (const auto& [key, value] : entries) fields[(Pointer(map) / key).to_string()] = jsonText(value);
}

Labels entriesOf(const Fields& fields, const std::string& map) {
  Labels entries;
  for (const auto& field : fields) {
    if (!field.first.starts_with(map + "/")) continue;
    entries[Pointer(field.first).back()] = JsonView(fieldValue(fields, field.first)).text();
  }
  return entries;
}

void putAt(Json& object, const std::string& pointer, const Json& value) {
  if (pointer.empty()) {
    object = value;
    return;
  }
  const Pointer path(pointer);
  const std::string parentPointer = path.parent_pointer().to_string();
  const JsonView present = JsonView(object).at(parentPointer);
  Json parent = present.isObject() ? present.json() : Json::object();
  parent[path.back()] = value;
  if (value.is_null()) parent.erase(path.back());
  const bool removesParent = parent.empty() && !parentPointer.empty();
  putAt(object, parentPointer, removesParent ? Json() : parent);
}

}  // namespace snp::management
