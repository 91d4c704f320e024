#pragma once

#include <string>

#include "cloud/backend.h"

// Between the `aks` block, our model, and the `properties` of the API's agent pool.
namespace snp::aks {

inline constexpr const char* poolLabel = "kubernetes.azure.com/agentpool";
inline constexpr const char* priorityLabel = "kubernetes.azure.com/scalesetpriority";
// A tag's name cannot hold a slash.
inline constexpr std::string_view markTagPrefix = "safenodepool.";

BlockFields fieldsOfBlock(JsonView block);
// Azure ignores case, so a value that `declared` spells otherwise gets that spelling.
Result<Pool> poolOf(JsonView agentPool, const Fields& declared);

Json propertiesOfNew(const PoolSpec& spec, const PoolMarks& marks);
// Null if the pool is as the target says.
Json propertiesToward(const Json& properties, const Pool& found, const Pool& target);

bool isSpot(const MachineTemplate& machines);
bool isSystem(const Fields& liveFields);
Taint spotTaint();

}  // namespace snp::aks
