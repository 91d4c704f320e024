#pragma once

#include "rollout/inventory.h"

namespace snp {

// Deletes the pools with no drain, and then the record. The cluster may be what is broken, so it may be null.
Result<> deleteByForce(const Clients& clients, const PoolRequest& request, const Inventory& found,
                       Cluster* cluster);

}  // namespace snp
