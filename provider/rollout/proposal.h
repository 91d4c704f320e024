#pragma once

#include <string>

#include "rollout/change/next.h"
#include "rollout/inventory.h"
#include "rollout/record/record.h"

namespace snp {

// What a call means to do with a lineage, and what stands in its way.
struct Proposal {
  PoolPreview preview;
  std::string keptId;  // the pool that is to remain; empty if it has yet to be made
  int size = 0;
  bool movesPods = false;
  bool addsMachines = false;
  int oldNodes = 0;         // that are emptied for new ones
  Next next = Next::begin;  // nothing may hold up a run that goes back
  std::string action;       // for a refusal: replace pool "workers"
};

// Writes nothing. The cluster must have loaded its nodes; its pods are loaded only if any may move.
Result<Proposal> propose(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                         const Inventory& inventory, bool preview, const Record& record = {});

}  // namespace snp
