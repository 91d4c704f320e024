#pragma once

#include <string>
#include <vector>

#include "model/pool.h"
#include "net/json.h"

namespace snp {

// Neither null, nor false, nor empty.
bool isSet(const Json& value);
// Stores a value in canonical form: not at all if it is null, false or empty.
void setField(Fields& fields, const std::string& key, const Json& value);
// Null if it is absent.
Json fieldValue(const Fields& fields, const std::string& key);
// Empty unless it is text.
std::string textIn(const Fields& fields, const std::string& key);
// Sorted, with no repeats.
std::vector<std::string> asSet(std::vector<std::string> values);

// A map in a block, as one field for each entry.
void addEntries(Fields& fields, const std::string& map, const Labels& entries);
Labels entriesOf(const Fields& fields, const std::string& map);

// Null removes the value, and the objects that this empties: the API refuses empty ones.
void putAt(Json& object, const std::string& pointer, const Json& value);

// A block that names only a cluster, filled in as the pool's resource would have written it.
Json withFields(Json block, const PoolSpec& spec);

// All the labels that a cloud pool is to carry: the user's and ours.
Labels labelsInCloud(Labels labels, const std::string& logicalName, const PoolMarks& marks);
// The reverse: fills in the pool's labels, logical name and marks.
Result<> readLabelsInto(Pool& pool, Labels inCloud);
// Applies to `actual` what changed from `before` to `after`, and keeps all else.
Labels withChanges(Labels actual, const Labels& before, const Labels& after);

}  // namespace snp
