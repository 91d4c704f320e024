#pragma once

#include <optional>
#include <string>

#include "plan/pools/inventory.h"
#include "rollout/pool_lifecycle.h"
#include "rollout/record/record.h"

namespace snp {

// What a run does about the stored change.
enum class Next {
  begin,      // there is none, or it is over
  goOn,       // the program asks for the same
  supersede,  // it asks for something else
  goBack,     // it asks for what was there before, and that is still there
  stayHeld,
  refuse,  // it was aborted, or keeps failing
};

Target targetOf(const PoolSpec& spec);

// The one place that decides it. It goes by the program and by which pools exist, never by the ages or sizes
// of machines.
Next nextOf(const Record& record, const PoolRequest& request, const Inventory& inventory, WallTime now);

// The request as that run judges nodes by it: those that have aged since the change was decided are left to a
// later change.
PoolRequest asDecided(PoolRequest request, Next next, const Record& record);

// Whether someone has deleted the new pool of a rollout that waits for its next run.
bool newPoolIsGone(const Record& record, const Inventory& inventory);
// Sets PoolWithMachines::mayBeGoing. Without a stored change, the nodes' marks tell.
void notePoolsGoing(Inventory& inventory, const Record& record, const Snapshot& snapshot);

// For Next::stayHeld, in whole sentences.
std::string whyStillHeld(const Record& record, const PoolRequest& request, WallTime now);
// What makes a held rollout go on, and what takes it back.
std::string waysOutOfHold(HeldBy cause);
// For Next::refuse.
Finding needsPromotion(const Change& change, const std::string& name);

}  // namespace snp
