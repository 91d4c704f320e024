#include "cloud/management/field_rules.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/fields.h"
#include "kube/quantity.h"

namespace snp::management {
namespace {

using Form = FieldRule::Form;

std::string escaped(std::string_view key) {
  return absl::StrReplaceAll(std::string(key), {{"~", "~0"}, {"/", "~1"}});
}

std::string unescaped(std::string_view token) {
  return absl::StrReplaceAll(std::string(token), {{"~1", "/"}, {"~0", "~"}});
}

// The first key of a pointer, and the pointer that remains.
std::pair<std::string, std::string_view> firstStep(std::string_view pointer) {
  const size_t end = std::min(pointer.find('/', 1), pointer.size());
  return {unescaped(pointer.substr(1, end - 1)), pointer.substr(end)};
}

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

BlockFields fieldsInBlock(const FieldRules& rules, const Json& block) {
  BlockFields found;
  for (const auto& rule : rules) store(found, rule, valueAt(block, rule.inBlock));
  return found;
}

BlockFields fieldsInObject(const FieldRules& rules, const Json& object) {
  BlockFields found;
  for (const auto& rule : rules) store(found, rule, asInBlock(rule.form, valueAt(object, rule.inObject)));
  return found;
}

void writeFields(const FieldRules& rules, const Fields& before, const Fields& after, Json& object) {
  for (const auto& rule : rules) {
    if (valueOf(before, rule.inBlock) == valueOf(after, rule.inBlock)) continue;
    putAt(object, rule.inObject, asInObject(rule.form, fieldValue(after, rule.inBlock)));
  }
}

std::vector<std::string> uncovered(const FieldRules& rules, const Json& object, const std::string& root) {
  const Json& value = valueAt(object, root);
  if (value.empty() || std::ranges::find(rules, root, &FieldRule::inObject) != rules.end()) return {};
  if (!value.is_object()) return {root};
  std::vector<std::string> pointers;
  for (const auto& item : value.items()) {
    std::ranges::move(uncovered(rules, object, root + "/" + escaped(item.key())),
                      std::back_inserter(pointers));
  }
  return pointers;
}

void addEntries(Fields& fields, const std::string& map, const Labels& entries) {
  for (const auto& [key, value] : entries) fields[map + "/" + escaped(key)] = jsonText(value);
}

Labels entriesOf(const Fields& fields, const std::string& map) {
  Labels entries;
  for (const auto& field : fields) {
    if (!field.first.starts_with(map + "/")) continue;
    entries[unescaped(field.first.substr(map.size() + 1))] = textAt(fieldValue(fields, field.first), "");
  }
  return entries;
}

const Json& valueAt(const Json& object, std::string_view pointer) {
  if (pointer.empty()) return object;  // NOLINT(bugprone-return-const-ref-from-parameter): like member()
  const auto [key, rest] = firstStep(pointer);
  return valueAt(member(object, key), rest);
}

std::string textAt(const Json& object, std::string_view pointer) {
  const Json& value = valueAt(object, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

void putAt(Json& object, std::string_view pointer, const Json& value) {
  if (pointer.empty()) {
    object = value;
    return;
  }
  const auto [key, rest] = firstStep(pointer);
  if (!object.is_object()) object = Json::object();
  putAt(object[key], rest, value);
  if (value.is_null() && object[key].empty()) object.erase(key);
}

}  // namespace snp::management
