#include "cloud/fields.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/keys.h"

namespace snp {

bool isSet(const Json& value) {
  return !value.empty() && value != Json(false) && value != Json("");
}

void setField(Fields& fields, const std::string& key, const Json& value) {
  if (isSet(value)) fields[key] = jsonText(value);
}

Json fieldValue(const Fields& fields, const std::string& key) {
  return parseJson(valueOf(fields, key)).value_or(Json());
}

std::vector<std::string> asSet(std::vector<std::string> values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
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
