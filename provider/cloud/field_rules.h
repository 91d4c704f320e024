#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cloud/backend.h"
#include "net/json_view.h"

namespace snp {

// Where one value of a block stands in the pool's object. Both places are JSON pointers.
struct FieldRule {
  enum class Change {
    needsMachines,
    inPlace,
    // With these two, a value that no program names stays as the pool has it, also in a new pool.
    carried,
    carriedInPlace,
    ignored,  // the cloud's own, or read elsewhere
  };
  enum class Form {
    plain,
    set,                // a list whose order means nothing
    map,                // one field for each entry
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

// Under it stand, by their pointers in the object, the carried values that no block can declare.
inline constexpr std::string_view undeclarableFields = "/api";

BlockFields fieldsInBlock(const FieldRules& rules, JsonView block);
// Fills in the pool's fields. A carried value that is at its default is only implied.
void readFields(const FieldRules& rules, JsonView object, Pool& pool);
// Carries all that no rule covers.
void readUndeclarableFields(const FieldRules& rules, const Json& object, Pool& pool);
// Writes the values that differ. One that `after` lacks is removed, or if it is carried, gets its default.
void writeFields(const FieldRules& rules, const Fields& before, const Fields& after, Json& object);
// A new pool's object, as far as fields describe it.
Json objectOf(const FieldRules& rules, const PoolSpec& spec);
// The pointers of the values under `root` that no rule covers.
std::vector<std::string> uncovered(const FieldRules& rules, const Json& object, const std::string& root);
FieldRules ignoring(const std::vector<std::string>& pointers, FieldRules rules);

}  // namespace snp
