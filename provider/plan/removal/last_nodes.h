#pragma once

#include <optional>
#include <string>

#include "model/finding.h"
#include "model/settings.h"
#include "plan/other_rollouts.h"
#include "plan/pools/inventory.h"
#include "plan/wait.h"

namespace snp {

// The workers that are neither the lineage's nor about to be removed by another rollout.
Names remainingWorkers(const Snapshot& snapshot, const Inventory& inventory, const OtherRollouts& others);

// With no remaining worker, what else says that the cluster is not coming to its end. None if nothing does.
std::optional<Wait> whyNodesMayCome(const Snapshot& snapshot, const Inventory& inventory,
                                    const OtherRollouts& others, const RolloutSettings& settings);

// The workloads, by key, that would have no node once these have gone. The cluster's own add-ons do not
// count, nor does a pod that is being deleted.
Names workloadsThatNeed(const Snapshot& snapshot, const Names& nodes);
// For nodes that no other remains beside. None if they have no such workload.
std::optional<Finding> lastWorkloadsFinding(const Snapshot& snapshot, const Names& nodes, OnDelete onDelete);

// Whether the nodes run a pod that does not belong to its node, as a DaemonSet's does.
bool runWorkloads(const Snapshot& snapshot, const Names& nodes);

// Whether they run one, or a DaemonSet pod that takes requests, or are the way back of a workload that has
// left.
bool workloadsRelyOn(const Snapshot& snapshot, const Names& nodes);

}  // namespace snp
