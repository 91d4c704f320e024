#pragma once

#include <optional>
#include <string>

#include "plan/moving/observe.h"
#include "plan/moving/room.h"
#include "plan/moving/workload_status.h"

namespace snp {

// What the workloads of one step share.
struct Round {
  const DrainView& view;
  const MoverMemory& memory;
  MoveTimers& timers;
  Room& room;
  Step& step;
  Names busyNodes;    // those with ordinary pods, which node-bound pods may serve
  Names budgetsUsed;  // one eviction for each, since the next must see the budget's new status
  int podWritesLeft = mostWritesAtOnce;
  int startsLeft = 0;
  std::string hold;  // why no new move may start, if so
};

// Decides one step for one workload.
class WorkloadMover {
 public:
  WorkloadMover(Round& round, WorkloadStatus& status);

  // Puts back or evicts detached pods, and evicts the pods that serve nobody.
  void finishMoves();
  // These return whether they started a move.
  bool startSurges();
  bool startEviction();
  bool rebalance();
  // Says what is awaited, and whether the new nodes have failed this workload.
  void judge();

  // Whether it has started a move whose end has not been seen yet.
  bool isMoving() const;
  // Whether it has pods that only wait for their turn.
  bool hasMovesLeft() const;
  const WorkloadStatus& status() const { return status_; }

 private:
  enum class Verdict { now, later, never };

  int desired() const { return desiredPods(status_, memory_); }
  int requiredReady() const { return requiredReadyPods(status_, memory_); }
  // The ready pods that it must have before another one is taken out.
  int readyToGoOn() const;
  bool isDue(const PodToMove& toMove) const;
  bool surges(const PodToMove& toMove) const;
  bool mayStart();
  bool isUpdateStuck();
  bool fenceIsInPlace(const Pod& pod);
  Verdict judgeSurge(const PodToMove& toMove, Fit& fit);
  Verdict fallBack(const std::string& obstacle, bool mayPass);
  bool hasRoom(const Pod& pod, const Fit& fit, bool harmless);
  bool mayEvictReady(const PodToMove& toMove);
  void finishDetached(const PodToMove& toMove);
  // The eviction, unless it is not worth asking for now.
  std::optional<Evict> evictionOf(const PodToMove& toMove);
  // These add to the step.
  bool evict(std::optional<Evict> eviction);
  void detach(const Pod& pod, bool rebalances);
  void beginMove();
  void awaitPodToMove(const PodToMove& toMove);
  void awaitReplacement();
  void awaitStrandedPod();
  void awaitOwner(Duration waited);
  void checkForLoop();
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
  int readyBeforeMove_;
  Instant lastMoveAt_;
  int releasing_ = 0;  // detached pods that it evicts; the eviction may be refused
  int detaching_ = 0;
  bool acted_ = false;
  bool reattached_ = false;
  bool evictsInstead_ = false;  // it cannot surge now, and will not be able to
};

}  // namespace snp
