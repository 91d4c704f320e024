#pragma once

#include "plan/removal/clear.h"

namespace snp {

// A back end's tests have no cluster, so their clearances are by force.
inline Clearance forced(const Pool& pool, const std::optional<Names>& machineIds = {}) {
  PoolWithMachines own{pool};
  for (const auto& id : machineIds.value_or(Names{})) own.machines.push_back({id});
  return clear({pool.id, machineIds}, {{}, {{own}, {pool}}, {}, {}}, Intent::force).value();
}

// Of a pool with no machine.
inline Clearance clearedAsEmpty(const Pool& pool) {
  const DrainReport nothingMoved;
  return clear({pool.id}, {{}, {{{pool}}, {pool}}, {}, {}, {}, false, &nothingMoved}, Intent::podsMoved)
      .value();
}

}  // namespace snp
