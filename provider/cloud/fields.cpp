#include "cloud/fields.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/keys.h"

namespace snp {

using Pointer = Json::json_pointer;

bool isSet(const Json& value) {
  return !value.empty() && value != Json(false) && value != Json("");
}

void setField(Fields& fields, const std::string& key, const Json& value) {
  if (isSet(value)) fields[key] = jsonText(value);
}

Json fieldValue(const Fields& fields, const std::string& key) {
  return parseJson(valueOf(fields, key)).value_or(Json());
}

std::string textIn(const Fields& fields, const std::string& key) {
  return JsonView(fieldValue(fields, key)).text();
}

std::vector<std::string> asSet(std::vector<std::string> values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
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

Json withFields(Json block, const PoolSpec& spec) {
  for (const Fields* fields : {&spec.machines.fields, &spec.machines.openFields, &spec.liveFields}) {
    for (const auto& [pointer, text] : *fields) {
      try {
        const Json::json_pointer at(pointer);
        if (const auto value = parseJson(text); value && !block.contains(at)) block[at] = *value;
      } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): a masked key is no pointer
      }
    }
  }
  return block;
}

Labels labelsInCloud(Labels labels, const std::string& logicalName, const PoolMarks& marks) {
  if (!logicalName.empty()) labels[keys::pool] = logicalName;
  for (const auto& [key, value] : marks.toLabels()) labels[key] = value;
  return labels;
}

Result<> readLabelsInto(Pool& pool, Labels inCloud) {
  const auto marks = PoolMarks::fromLabels(inCloud);
  if (!marks) return failWhile(fmt::format("pool \"{}\"", pool.name), marks.error());
  pool.marks = *marks;
  pool.logicalName = valueOf(inCloud, keys::pool);
  std::erase_if(inCloud, [](const auto& label) { return PoolMarks::ownsLabel(label.first); });
  pool.machines.labels = std::move(inCloud);
  return {};
}

Labels withChanges(Labels actual, const Labels& before, const Labels& after) {
  for (const auto& entry : before) {
    if (!after.contains(entry.first)) actual.erase(entry.first);
  }
  for (const auto& [key, value] : after) {
    if (!before.contains(key) || valueOf(before, key) != value) actual[key] = value;
  }
  return actual;
}

}  // namespace snp
