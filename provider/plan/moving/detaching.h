#pragma once

#include <optional>
#include <string>

#include "model/writes.h"
#include "plan/workload.h"

namespace snp {

// Takes a pod out of its ReplicaSet, which starts a replacement while this pod keeps serving.
PodPatch detachPatch(const Workload& workload, const Pod& pod, const std::string& lineage);

// None if the pod is not detached, or if its ReplicaSet is gone: it then stays tied to its workload.
std::optional<PodPatch> reattachPatch(const Snapshot& snapshot, const Pod& pod);

// Whether the workload was edited or scaled down since the pod was detached.
bool changedSinceDetached(const Workload& workload, const Pod& pod);

}  // namespace snp
