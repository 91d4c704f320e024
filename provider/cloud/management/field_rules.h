#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cloud/backend.h"
#include "net/json_view.h"

namespace snp::management {

// Where one value of a block stands in the pool's object. Both places are JSON pointers.
struct FieldRule {
  enum class Change { needsMachines, inPlace };
  enum class Form {
    plain,
    set,                // a list whose order means nothing
    duration,           // which a controller spells anew: 10m0s
    quantity,           // likewise: 8192Mi becomes 8Gi
    secondsAsDuration,  // a number in the block
    countAsText,        // a number in the block
    groupAsApiVersion,  // written as the bare group, to which the caller adds a version
  };

  std::string inBlock;
  std::string inObject;
  Change change = Change::needsMachines;
  Form form = Form::plain;
  std::string byDefault;  // as JSON text
};

using FieldRules = std::vector<FieldRule>;

BlockFields fieldsInBlock(const FieldRules& rules, JsonView block);
BlockFields fieldsInObject(const FieldRules& rules, JsonView object);
// Writes the values that differ, and removes those that `after` lacks.
void writeFields(const FieldRules& rules, const Fields& before, const Fields& after, Json& object);
// The pointers of the values under `root` that no rule covers.
std::vector<std::string> uncovered(const FieldRules& rules, const Json& object, const std::string& root);

// A map in a block, as one field for each entry.
void addEntries(Fields& fields, const std::string& map, const Labels& entries);
Labels entriesOf(const Fields& fields, const std::string& map);

// Null removes the value, and the objects that this empties: the API refuses empty ones.
void putAt(Json& object, const std::string& pointer, const Json& value);

}  // namespace snp::management
