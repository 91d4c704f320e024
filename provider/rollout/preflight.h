#pragma once

#include <string>

#include "plan/preflight/preflight.h"
#include "rollout/inventory.h"

// The parts of a preflight that take the cloud or the cluster's API. They write nothing.
namespace snp {

// Loads the whole cluster, then checks the pods on `input.leaving` and our own permissions. It fills in
// the rest of the input that the cluster tells.
Result<Preflight> checkMoves(const Context& context, Cluster& cluster, const RolloutSettings& settings,
                             PreflightInput input);

// Whether the cloud can make machines of this spec, and with which version.
Result<Findings> checkNewMachines(Cloud& cloud, const PoolSpec& spec, const ExtraCapacity& extra,
                                  bool preview);
Result<ExpectedNodes> expectedNodes(Cloud& cloud, const PoolSpec& spec, const MachineTemplate& former,
                                    int count);

// A pool that is to be deleted must not be bound to a balancer.
Findings checkUnbound(const std::vector<BalancerTarget>& targets, const Pool& pool, const std::string& wayOn);
// A user's kubeconfig can lead to another cluster, where the pool would look empty.
Findings checkSameCluster(const Clients& clients, const PoolWithMachines& own, const Snapshot& snapshot);
// Before pools that have never shown a node are deleted. Their nodes may be serving in another cluster.
Result<Findings> checkCanSeeNodes(const Clients& clients, const Inventory& inventory,
                                  const Snapshot& snapshot);

// The message, with a full stop if it lacks one.
std::string sentenceOf(const Error& error);
void append(Findings& findings, const Findings& more);
// Tells the user of warnings, and turns blockers into the error.
Result<> reportOrFail(const Findings& findings, const std::string& action, Reporter& reporter);

}  // namespace snp
