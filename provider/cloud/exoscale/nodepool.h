#pragma once

#include <string>

#include "cloud/backend.h"
#include "model/pool.h"

// Translates between the `exoscale` block, canonical fields and the API's nodepool.
namespace snp::exoscale {

inline constexpr int defaultDiskSize = 50;
inline constexpr int defaultHighThreshold = 85;
inline constexpr int defaultLowThreshold = 80;
inline constexpr const char* nodepoolLabel = "node.exoscale.net/nodepool-id";

// "Medium" is "standard.medium".
std::string canonicalTypeName(const std::string& name);
// The API's key for a type's MIG profile. Empty if the type has none.
std::string migModelOf(const std::string& typeName);
// Under either of its spellings. Null if there is none.
JsonView imageGcOf(JsonView block);

BlockFields fieldsOfBlock(JsonView block);
// The template fields that one machine shows.
Fields fieldsOfMachine(const std::string& typeName, std::optional<int64_t> diskSize);
std::string typeNameIn(const Fields& fields);
std::vector<std::string> idsIn(const Fields& fields, const std::string& key);

PoolState stateOf(JsonView nodepool);
// `hiddenGroup` is a security group that the cloud adds by itself.
Result<Pool> poolOf(JsonView nodepool, const std::string& typeName, const std::string& hiddenGroup);

std::string creationBody(const PoolSpec& spec, const PoolMarks& marks, const std::string& typeId);
// The nodepool as it is, with what changed from `present` to `wanted`. Empty if it already has all that.
// `typeId` is needed only if the type changes.
std::string updateBody(JsonView nodepool, const Pool& present, const Pool& wanted, const std::string& typeId,
                       const std::string& defaultGroup);

}  // namespace snp::exoscale
