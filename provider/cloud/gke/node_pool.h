#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cloud/backend.h"

// Between the `gke` block, our model, and the API's node pool.
namespace snp::gke {

inline constexpr const char* poolLabel = "cloud.google.com/gke-nodepool";

BlockFields fieldsOfBlock(JsonView block);
// All but its size, which only Compute Engine knows.
Result<Pool> poolOf(JsonView nodePool, const Fields& declared);

// All but its version and its first size.
Json nodePoolOf(const PoolSpec& spec, const PoolMarks& marks);
// The call that makes the next change, as the end of its URL and its body. Null if the pool is as the target
// says.
std::pair<std::string, Json> nextChange(const Json& nodePool, const Pool& found, const Pool& target);

// "n2" for n2-standard-4.
std::string familyOf(const MachineTemplate& machines);
// Empty if it has the cluster's.
std::vector<std::string> zonesIn(const MachineTemplate& machines);
bool isSpot(const MachineTemplate& machines);
// Those that GKE adds for what such a machine is, as far as the template tells.
std::vector<Taint> taintsOfKind(const MachineTemplate& machines);

}  // namespace snp::gke
