#pragma once

#include "plan/moving/capacity.h"
#include "plan/moving/rules.h"

// What can be done with a pod. decide.cpp picks by its state.
namespace snp {

// start.cpp: what must hold before any move begins.
// Whether only its turn stands between an attached pod and its move.
bool isDue(Turn& turn, const PodToMove& toMove);
bool mayStart(Turn& turn, const PodToMove& toMove);
bool placeholderStands(Turn& turn, const PodToMove& toMove);
// With `pendingIsHarmless`, a replacement may wait for a node.
bool hasRoom(Turn& turn, const Pod& pod, const Fit& fit, bool pendingIsHarmless);
// A harm that blocks is waited for at first, since many pass, as when a peer restarts.
bool isAccepted(Turn& turn, const Finding& harm);
// The replacement that needs a dry run before this pod moves, if any.
std::optional<Replacement> replacementToRehearse(const Turn& turn, const PodToMove& toMove, bool stopsFirst);

// surge.cpp
bool surges(const Turn& turn, const PodToMove& toMove);
void startSurges(Turn& turn);
void rebalance(Turn& turn);
// These two are for a detached pod.
bool isReplaced(Turn& turn, const PodToMove& toMove);
void finishSurge(Turn& turn, const PodToMove& toMove);

// withdraw.cpp
Withdrawal withdrawalOf(const Turn& turn, const PodToMove& toMove, bool isSurplus = false);
bool mayTakeTrafficFrom(Turn& turn, const PodToMove& toMove, const Withdrawal& withdrawal);
// Otherwise its surge could neither finish nor be taken back.
bool mayLoseTrafficOnceSurged(Turn& turn, const PodToMove& toMove);
void withdraw(Turn& turn, const PodToMove& toMove, const Withdrawal& withdrawal, Evict eviction,
              bool isSurplus);
// These two are for a withdrawn pod.
bool staysWithdrawn(Turn& turn, const PodToMove& toMove);
void evictOnceTrafficHasLeft(Turn& turn, const PodToMove& toMove);

// leave_balancers.cpp
// Takes the pod's node out of the load balancers, once they can do without it. Returns whether they have
// dropped it.
bool hasLeftBalancers(Turn& turn, const Pod& pod);

// evict.cpp
// None if asking is pointless now.
std::optional<Evict> evictionOf(Turn& turn, const PodToMove& toMove);
// A pod that has traffic is withdrawn now, and evicted in a later step. Returns whether either was decided.
bool withdrawOrEvict(Turn& turn, const PodToMove& toMove, std::optional<Evict> eviction);
// Takes out one ready pod that cannot surge. Returns whether it has.
bool startEviction(Turn& turn);
void askGuard(Turn& turn, const PodToMove& toMove);

// unready.cpp
// The unready pods to move that wait for their turn.
int lapsedPods(const Turn& turn);
// Whether a member that the baseline leaves out is unready. No ready one stops until it has recovered or
// moved.
bool hasMemberToMoveFirst(Turn& turn);
bool hasHadTimeToRecover(Turn& turn, const PodToMove& toMove);
void evictUnready(Turn& turn, const PodToMove& toMove);

// group_locks.cpp: a group loses one pod at a time.
bool groupsAllow(Turn& turn, const Pod& pod, std::string (*lockOn)(const std::string& group));
// Whether it would be short of pods even if those that have lapsed recovered.
bool awaitsReplacement(Turn& turn);
// Whether it has no ready pod to spare.
bool isShort(Turn& turn);
void lockGroupsIfShort(Turn& turn);
void notePodTakenOut(Turn& turn);

// give_back.cpp
// Whether a run that is ending has waited long enough. The workload's pods then stay detached, and serve.
bool isOutOfTime(Turn& turn);
// Whether a detached pod is to go back to its ReplicaSet.
bool goesBack(Turn& turn, const PodToMove& toMove);
void giveBack(Turn& turn, const PodToMove& toMove);

// wait.cpp
inline constexpr const char* checkControllers = "Check that kube-controller-manager runs.";
// Adds all that the workload waits for, and a failure if waiting cannot help.
void addWaits(Turn& turn);
void awaitStrandedPod(Turn& turn);
bool hasOwnerGivenUp(Turn& turn);

}  // namespace snp
