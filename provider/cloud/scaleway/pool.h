#pragma once

#include <string>

#include "cloud/backend.h"

// Between the `scaleway` block, our model, and the API's pool.
namespace snp::scaleway {

inline constexpr const char* poolLabel = "k8s.scaleway.com/pool-name";
inline constexpr const char* idLabel = "k8s.scaleway.com/pool";

// The native resources put the region or the zone before an id.
std::string withoutLocality(const std::string& id);
// "dev1_m" for "DEV1-M".
std::string canonicalType(const std::string& name);

BlockFields fieldsOfBlock(JsonView block);
Result<Pool> poolOf(JsonView object);

Json creationOf(const PoolSpec& spec, const PoolMarks& marks);
// The body of a PATCH. Empty if the pool is as the target says, but for its labels.
Json patchToward(const Json& object, const Pool& found, const Pool& target);

}  // namespace snp::scaleway
