#pragma once

#include <string>

#include "rollout/pool_run.h"

namespace snp {

// Brings the lineage to its spec by the proposal, and returns one sentence on what it did. After a failure
// it has rolled back or stopped, and the error says which.
Result<std::string> converge(PoolRun& pools, const Proposal& proposal);
// The same, but a failure is the caller's to deal with.
Result<std::string> tryToConverge(PoolRun& pools, const Proposal& proposal);

// Moves the pods of every other pool to the kept pool, and deletes those pools.
Result<> switchTo(PoolRun& pools, const std::string& keptId, bool goingBack);

// Replaces the pool's outdated machines batch by batch, and brings it to `size`.
Result<> rollMachines(PoolRun& pools, const std::string& poolId, int size);
// Gives machines that have no node a while to join, and returns those that have not.
Result<std::vector<Machine>> awaitLatecomers(Run& run, std::vector<Machine> machines);
// Notes on the pool's nodes what they were made from, if the spec's template is another.
Result<> noteOrigins(PoolRun& pools, const std::string& poolId);
// Takes a rolling change's surplus machines away again, and gives the pool `before`'s template.
Result<> backOutOfRolling(PoolRun& pools, const Pool& before);

// Goes back to the pool and the spec of the request, with the machines that are left.
Result<> undo(PoolRun& pools);

// Drains and deletes every pool of the lineage.
Result<> removeLineage(const Clients& clients, PoolRun& pools, bool replacement);

}  // namespace snp
