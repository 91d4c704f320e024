#pragma once

#include <optional>
#include <string>

#include "plan/moving/drain_totals.h"
#include "plan/moving/observe.h"
#include "plan/moving/room.h"
#include "plan/moving/workload_status.h"

namespace snp {

// What the workloads of one step share.
struct Round {
  const DrainView& view;
  const MoverMemory& memory;
  const DrainTotals& others;                    // the workloads that this step does not decide on
  const std::vector<WorkloadStatus>& observed;  // and those that it does
  Room& room;
  std::vector<Action>& actions;
  bool onHold = false;  // no new move may start
  Names budgetsUsed;    // one eviction for each, since the next must see the budget's new status
  Names podsGoing;      // the uids of those that this step withdraws or evicts
  Names holds;          // on the groups of `observed`
  int podWritesLeft = mostWritesAtOnce;
  std::optional<Names> busyNodes;  // of `observed`, once a node-bound pod has asked

  // Whether the node has ordinary pods to move, which its node-bound pods may serve.
  bool isBusy(const std::string& node);
};

// Decides one step for one workload.
class WorkloadMover {
 public:
  WorkloadMover(Round& round, WorkloadStatus& status);

  // Comes first, for all workloads of the step.
  void holdGroupsIfShort();
  // Puts back or evicts detached and withdrawn pods, and evicts the pods that serve nobody.
  void finishMoves();
  // These return whether they started a move.
  bool startSurges();
  bool startEviction();
  bool rebalance();
  // In place of those, when it is not its turn.
  void yieldToHigherPriority();
  void waitForNodeMarks() { decision_.dependencies.freeWrite = true; }
  // Says what is awaited, and whether the new nodes have failed this workload.
  WorkloadDecision judge() &&;

  // Whether it keeps a count, and has started a move whose end has not been seen yet.
  bool isMoving() const;
  bool kubeletUndidWithdrawal() const;
  // The priority of its pods that only wait for their turn, if it has any.
  std::optional<int> priorityWaiting() const;
  const WorkloadStatus& status() const { return status_; }

 private:
  enum class Verdict { now, later, never };
  // What would come of giving a detached pod back to its ReplicaSet, which deletes a pod if it has too many.
  enum class Surplus {
    harmless,    // no request would fail, or we can do nothing about it
    beingMoved,  // a pod that has to leave anyway is evicted first
    staying,     // the detached pod had better be the one to go
  };

  int desired() const { return desiredPods(status_, memory_); }
  int requiredReady() const { return requiredReadyPods(status_, memory_); }
  // The ready pods that it must have before another one is taken out.
  int readyToGoOn() const;
  bool isDue(const PodToMove& toMove) const;
  bool surges(const PodToMove& toMove) const;
  bool mayStart(const PodToMove& toMove);
  bool waitsForUpdate(const PodToMove& toMove);
  bool isUpdateStuck();
  bool hasFreeWrite();
  bool fenceIsInPlace(const Pod& pod);
  Verdict judgeSurge(const PodToMove& toMove, Fit& fit);
  Verdict fallBack(const std::string& obstacle, bool mayPass);
  bool hasRoom(const Pod& pod, const Fit& fit, bool harmless);
  bool mayEvictReady(const PodToMove& toMove);
  // If the harm blocks, this adds a wait.
  bool isAccepted(const Finding& harm);
  void finishDetached(const PodToMove& toMove);
  void askGuard(const PodToMove& toMove);
  bool mayCreateReplacement();
  // The replacement to rehearse before this pod moves, if that is still to be done.
  std::optional<Replacement> replacementToRehearse(const PodToMove& toMove, bool stopsFirst) const;

  // These are in workload_turns.cpp.
  // Whether an unready pod may go at once, since its group has done without it from the start.
  bool skipsQueue(const PodToMove& toMove) const;
  // The unready pods to move that do not.
  int lapsedPods() const;
  bool hasHadTimeToRecover(const PodToMove& toMove);
  void evictUnready(const PodToMove& toMove);
  bool isTurnOfUnready(const PodToMove& toMove);
  bool groupsAllow(const Pod& pod, std::string (*holdOn)(const std::string& group));
  // It would be short of pods even if those that have lapsed recovered.
  bool awaitsReplacement() const;
  bool isShort() const;
  void holdGroups(bool forReplacement);
  void takePodOut();
  // These are in workload_traffic.cpp.
  Withdrawal withdrawalOf(const PodToMove& toMove) const;
  bool mayTakeTrafficFrom(const PodToMove& toMove, const Withdrawal& withdrawal);
  void finishWithdrawal(const PodToMove& toMove);
  bool staysWithdrawn(const PodToMove& toMove);
  void restore(const Pod& pod);
  bool budgetAwaitsWithdrawal(const Budget& budget);
  const PodToMove* readyPodThatIsDue() const;
  Surplus makeRoomFor(const PodToMove& detached);
  // The eviction, unless it is not worth asking for now.
  std::optional<Evict> evictionOf(const PodToMove& toMove);
  // These add to the step.
  // A pod that has traffic is withdrawn now, and evicted in a later step.
  bool evict(const PodToMove& toMove, std::optional<Evict> eviction);
  void detach(const PodToMove& toMove, bool rebalances);
  void beginMove();
  void awaitPodToMove(const PodToMove& toMove);
  void awaitReplacement();
  void awaitStrandedPod();
  void awaitOwner(ErrorKind onExpiry);
  bool hasOwnerGivenUp() const;
  std::string leaderLockHint(const Pod& replacement) const;
  void checkForLoop();
  void noteDependencies();
  // What the gates and the clearance need to know of it.
  MovedWorkload summary() const;
  // Adds a wait to the step, and fills in how long the condition has held for the pod or the workload.
  void waitFor(MoveCondition condition, Wait wait, MoveTimers::Counts counts = {});
  void waitFor(MoveCondition condition, const Pod& pod, Wait wait, MoveTimers::Counts counts = {});
  void addWait(Wait wait, Duration elapsed);

  Round& round_;
  const DrainView& view_;
  WorkloadStatus& status_;
  const Workload& workload_;
  const MoverMemory::OfWorkload& memory_;
  // The rest is about this step alone, whose later choices must allow for its earlier ones.
  WorkloadDecision decision_;
  // Every comparison with the clock goes through them, so that their alarm says when to decide again.
  mutable MoveTimers timers_;
  int readyBeforeMove_;
  Instant lastMoveAt_;
  int releasing_ = 0;  // detached pods that it evicts; the eviction may be refused
  int detaching_ = 0;
  int reattaching_ = 0;
  int restoring_ = 0;
  bool acted_ = false;
  bool tookPodOut_ = false;     // with no replacement beside it
  bool evictsInstead_ = false;  // it cannot surge now, and will not be able to
};

// Where the workload has pods to move that are not node-bound, or pods that stop.
std::vector<std::string> nodesWithOrdinaryPods(const WorkloadStatus& status);

}  // namespace snp
