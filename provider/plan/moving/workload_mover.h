#pragma once

#include <optional>
#include <string>

#include "plan/moving/mover_memory.h"
#include "plan/moving/room.h"
#include "plan/moving/workload_status.h"

namespace snp {

// What the workloads of one step share.
struct Round {
  const DrainView& view;
  MoverMemory& memory;
  Room& room;
  Step& step;
  Names busyNodes;  // those with ordinary pods, which node-bound pods may serve
  Names budgetsUsed;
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

  int desired() const;
  int need() const;
  int threshold() const;
  bool isDue(const PodToMove& toMove) const;
  bool surges(const PodToMove& toMove) const;
  bool mayStart();
  bool isUpdateStuck();
  bool fenceStands(const Pod& pod);
  Verdict judgeSurge(const PodToMove& toMove, Fit& fit);
  Verdict fallBack(const std::string& obstacle, bool mayPass);
  bool hasRoom(const Pod& pod, const Fit& fit, bool harmless);
  bool mayEvictReady(const PodToMove& toMove);
  void finishDetached(const PodToMove& toMove);
  bool evict(const PodToMove& toMove);
  void noteMove();
  void awaitPodToMove(const PodToMove& toMove);
  void awaitReplacement();
  void awaitStrandedPod();
  void awaitOwner(Duration waited);
  void checkForLoop();
  // What the gates and the clearance need to know of it.
  MovedWorkload summary() const;
  void wait(const std::string& condition, std::string text, std::optional<Duration> limit = std::nullopt,
            std::string wayOn = {}, ErrorKind onExpiry = ErrorKind::blocked);

  Round& round_;
  const DrainView& view_;
  WorkloadStatus& status_;
  const Workload& workload_;
  MoverMemory::OfWorkload& memory_;
  int releasing_ = 0;  // detached pods whose eviction this step asks for, and may be refused
  int detaching_ = 0;  // pods that count as detached, though this step only plans it
  bool acted_ = false;
  bool reattached_ = false;
  bool evictsInstead_ = false;  // it cannot surge now, and will not be able to
};

}  // namespace snp
