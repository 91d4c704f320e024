#pragma once

#include <string>

#include "plan/workload.h"

// What a workload's objects tell of who runs it, and of what it could lose.
namespace snp {

bool isRunByOperator(const Workload& workload);

// Whether an operator keeps this budget, and will open it when the pod may go. Many leave it with no owner.
bool isKeptByOperator(const Budget& budget, const Workload& workload, const Pod& pod);

// Whether the pod serves its own node, and is wanted on no other.
bool servesItsNode(const Snapshot& snapshot, const Workload& workload, const Pod& pod);

// Whether its pods are alike and hold nothing, so that no way to move them costs data or a quorum.
bool isStateless(const Workload& workload, const Pod& pod);

// Whether it runs in a namespace that the cluster came with.
bool isAddOn(const Pod& pod);

// The revision that the pod would come back as. Empty if that is its own.
std::string nextRevisionOf(const Workload& workload, const Pod& pod);
// Whether pods of that revision are known to turn ready.
bool isRevisionProven(const Workload& workload, const std::string& revision);

// How long each of its pods took to turn ready, the quickest first. Pods that do not tell are left out.
std::vector<Duration> startTimesOf(const Workload& workload);
// A pod of it that has been unready for longer is stuck.
Duration timeToTurnReady(const Workload& workload, Duration readyTimeout);

// A pod that has been crashing of late may be ready only between two crashes. For how much longer that is
// suspected; none if it is not.
std::optional<Duration> crashLoopSuspectedFor(const Pod& pod, WallTime now);
// Its grace period is long over, so a finalizer or its kubelet keeps it.
bool isStuckTerminating(const Pod& pod, WallTime now);
inline constexpr Duration stuckTerminatingAfter = 1min;

// It is not merely slow to start.
bool isFailing(const Pod& pod);

// It fails to start or keeps crashing, so stopping it loses no work.
bool cannotDoItsWork(const Pod& pod);

// An add-on that comes with the cluster as one replica, which its users cannot change.
bool isStockSingleton(const Workload& workload, const Pod& pod);

}  // namespace snp
