#pragma once

#include <functional>

#include "rollout/run.h"

namespace snp {

// Brings a drain's nodes and balancers up to date. With `certain`, machines go next, so it must not answer
// from memory.
using DrainUpdate = std::function<Result<>(Drain& drain, bool certain)>;

// What must be written between the last check and the machines' removal. Returns whether it wrote anything:
// a pod may have landed meanwhile, so the nodes are then checked again.
using LastWrite = std::function<Result<bool>()>;

// Returns once the leaving nodes' machines may go: fresh lists show the nodes empty, and every workload has
// been as ready as before throughout the soak. The cluster must have loaded everything, and follow it.
Result<> emptyNodes(Run& run, Drain drain, const DrainUpdate& update, const LastWrite& lastWrite = {});

// For a cluster's last nodes, whose pods have nowhere to go: gives each pod its grace period.
Result<> stopPodsOn(Run& run, const Names& nodes);

}  // namespace snp
