#pragma once

#include <string>
#include <vector>

#include "plan/moving/workload_status.h"

// Pods that share a budget or a Service stand in for each other, whoever owns them. Those that one operator's
// resource runs may hold copies of the same data. Either way they are a group, which loses one pod at a time.
namespace snp {

// "budget shop/db", "Service shop/db".
std::vector<std::string> groupsOf(const NamespaceIndex& namespaces, const Workload& workload, const Pod& pod);

// A group has the first lock while one of its workloads has fewer ready pods than before, and the second too
// while that is for a replacement which has yet to come up.
std::string shortLock(const std::string& group);
std::string movingLock(const std::string& group);

// For a workload with one ready pod: whether another workload's pods serve in its place.
bool hasStandIn(const Snapshot& snapshot, const NamespaceIndex& namespaces, const Workload& workload,
                const Pod& pod);

// Another pool's rollout that moves a workload of the pod's groups, or is to do so first. Empty if none.
std::string rolloutMovingGroupOf(const DrainView& view, const Workload& workload, const Pod& pod);

}  // namespace snp
