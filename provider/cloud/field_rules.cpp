#include "cloud/field_rules.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/fields.h"
#include "kube/quantity.h"

namespace snp {
namespace {

using Change = FieldRule::Change;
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
  if (const auto whole = JsonView(value).wholeNumber(); whole && value.is_number_float()) value = *whole;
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

bool isCarried(const FieldRule& rule) {
  return rule.change == Change::carried || rule.change == Change::carriedInPlace;
}

void store(BlockFields& found, const FieldRule& rule, const Json& given) {
  if (rule.change == Change::ignored) return;
  const Json value = canonical(rule.form, given);
  Fields& fields = rule.change == Change::needsMachines ? found.fields
                   : rule.change == Change::carried     ? found.openFields
                                                        : found.liveFields;
  if (rule.form == Form::map) {
    addEntries(fields, rule.inBlock, JsonView(value).textMap());
  } else if (isCarried(rule) && value.is_boolean()) {
    fields[rule.inBlock] = jsonText(value);
  } else if (isCarried(rule) || jsonText(value) != rule.byDefault) {
    setField(fields, rule.inBlock, value);
  }
}

}  // namespace

BlockFields fieldsInBlock(const FieldRules& rules, JsonView block) {
  BlockFields found;
  for (const auto& rule : rules) {
    if (!rule.inBlock.empty()) store(found, rule, block.at(rule.inBlock).json());
  }
  return found;
}

void readFields(const FieldRules& rules, JsonView object, Pool& pool) {
  BlockFields found;
  for (const auto& rule : rules) {
    const Json value = canonical(rule.form, asInBlock(rule.form, object.at(rule.inObject).json()));
    const bool isDefault = !rule.byDefault.empty() && (value.is_null() || jsonText(value) == rule.byDefault);
    if (isCarried(rule) && isDefault) {
      pool.implied.openFields[rule.inBlock] = rule.byDefault;
    } else {
      store(found, rule, value);
    }
  }
  pool.machines.fields = std::move(found.fields);
  pool.machines.openFields = std::move(found.openFields);
  pool.liveFields = std::move(found.liveFields);
}

void readUndeclarableFields(const FieldRules& rules, const Json& object, Pool& pool) {
  FieldRules covering = rules;
  // An ignored value with a default is ignored only while it has that.
  std::erase_if(covering, [&](const FieldRule& rule) {
    return rule.change == Change::ignored && !rule.byDefault.empty() &&
           JsonView(object).at(rule.inObject).dump() != rule.byDefault;
  });
  for (const auto& pointer : uncovered(covering, object, "")) {
    const Json& value = JsonView(object).at(pointer).json();
    if (value != Json(""))
      pool.machines.openFields[std::string(undeclarableFields) + pointer] = jsonText(value);
  }
}

void writeFields(const FieldRules& rules, const Fields& before, const Fields& after, Json& object) {
  for (const auto& rule : rules) {
    if (rule.form == Form::map) {
      const Labels former = entriesOf(before, rule.inBlock);
      const Labels wanted = entriesOf(after, rule.inBlock);
      if (wanted != former)
        putAt(object, rule.inObject,
              withChanges(JsonView(object).at(rule.inObject).textMap(), former, wanted));
      continue;
    }
    std::string wanted = valueOf(after, rule.inBlock);
    if (valueOf(before, rule.inBlock) == wanted) continue;
    if (wanted.empty() && isCarried(rule)) wanted = rule.byDefault;
    // The cloud would put a value of its own in its place.
    if (wanted.empty() && isCarried(rule)) continue;
    putAt(object, rule.inObject, asInObject(rule.form, parseJson(wanted).value_or(Json())));
  }
}

Json objectOf(const FieldRules& rules, const PoolSpec& spec) {
  Json object = Json::object();
  for (const auto& [key, text] : spec.machines.openFields) {
    if (key.starts_with(std::string(undeclarableFields) + "/"))
      putAt(object, key.substr(undeclarableFields.size()), parseJson(text).value_or(Json()));
  }
  for (const Fields* fields : {&spec.machines.fields, &spec.machines.openFields, &spec.liveFields})
    writeFields(rules, {}, *fields, object);
  return object;
}

FieldRules ignoring(const std::vector<std::string>& pointers, FieldRules rules) {
  for (const auto& pointer : pointers) rules.push_back({.inObject = pointer, .change = Change::ignored});
  return rules;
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

}  // namespace snp
