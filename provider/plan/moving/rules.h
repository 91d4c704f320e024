#pragma once

#include <functional>

#include "plan/method/method.h"
#include "plan/scheduling/fit.h"

// Rules about a move that depend on more than the pod. The preview and the run both ask here.
namespace snp {

// How many extra pods may run at once.
int surgeLimitOf(const Controller& controller);
// Whether an update's own extra pods and our `surges` leave no room for another.
bool isSurgeUsedUp(const Controller& controller, int attached, int surges, const Method& method);
inline constexpr const char* updateHasUsedUpSurge = "its stuck update has used up its maxSurge";

// Why the pod has to go before its replacement can start, for want of quota or of a node. Empty if it need
// not. The two functions place the replacement beside the pod, and in its stead.
std::string whyNoRoomToSurge(const Quota* exhausted, const std::function<Fit()>& beside,
                             const std::function<Fit()>& instead);

// Whether an update will not end by itself. `stalls`: one of its pods fails, and time has not changed that.
inline bool isUpdateStuck(const Controller& controller, bool stalls) {
  return controller.stalled || stalls;
}

// A cordon does not keep off a pod that tolerates it. A placeholder's anti-affinity does.
bool needsPlaceholder(const Workload& workload, const Pod& pod, const Method& method);

// The unready pods that would keep an ordered StatefulSet from starting this ordinal again.
std::vector<const Pod*> unreadyPodsBefore(const Workload& workload, int64_t ordinal);

// The gap that stopping the pod first would leave. None if a peer or another workload serves in its place.
std::optional<Finding> gapFinding(const Snapshot& snapshot, const NamespaceIndex& namespaces,
                                  const Workload& workload, int readyPods, const Pod& pod,
                                  const Method& method);

}  // namespace snp
