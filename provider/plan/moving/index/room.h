#pragma once

#include <string>
#include <vector>

#include "plan/hash_table.h"
#include "plan/moving/index/node_occupancy.h"

namespace snp {

// Image pulls and start-up load on a node grow with the pods that start there at once.
inline constexpr int mostStartingPerNode = 16;

// The room on the nodes that stay, less what the moves under way will take.
class Room {
 public:
  // As NodeOccupancy::update().
  void update(const DrainView& view, const Changes& changes);
  // Sets room aside for the pods that the workload is starting or has yet to get, in place of what it had.
  void expect(const WorkloadStatus& status);
  void forget(const std::string& workloadUid);

  // Where the pod's replacement would go while the pod still stands, and once it has gone.
  Fit beside(const DrainView& view, const Pod& pod);
  Fit instead(const DrainView& view, const Pod& pod);
  // The quota that would refuse one more such pod, or null.
  const Quota* quotaAgainst(const DrainView& view, const Pod& pod) const;
  // Whether a replacement that has just found no room would throw other pods out.
  bool wouldPreempt(const Pod& pod) const;
  // The scheduler picks the node, so a pod must wait while any that could get it has as many starting pods as
  // it may. Returns such a node, or empty.
  std::string congestedNodeFor(const DrainView& view, const Pod& pod);
  bool isCongested(const std::string& node) const { return congested_.contains(node); }

  // For a move that a step plans. The step releases it at its end, since the move may not come about.
  void reserve(const Pod& pod, const Fit& fit);
  bool hasReservations() const { return !reserved_.empty(); }
  void releaseReservations();

 private:
  // A pod that has no node yet, or does not exist yet.
  struct Awaited {
    const Pod* modelPod;
    bool starts = true;  // it is not stuck
    std::string node;    // where it is expected; empty if nowhere, or not worked out yet
  };

  struct Expected {
    std::string ns;
    int owedPods = 0;  // replacements that a surge has asked for, but that do not exist yet
    std::vector<std::string> startingOn;
    std::vector<Awaited> awaited;
  };

  void placeAwaited(const DrainView& view);
  void put(Awaited& awaited, const std::string& node);
  void takeBack(Awaited& awaited);
  void countStart(const std::string& node, int change);

  NodeOccupancy occupancy_;
  HashTable<Expected> expected_;  // by workload uid
  Names toPlace_;                 // workloads with awaited pods that have no node worked out
  Names misfits_;                 // those for which none was found in this step
  std::vector<Awaited> reserved_;
  Table<int> owedPods_;      // by namespace
  HashTable<int> starting_;  // by node
  Names congested_;
};

// Whether pods of low priority, if they went first, could leave no room for those of a higher one.
bool roomIsTight(const DrainView& view, const std::vector<WorkloadStatus>& statuses);

}  // namespace snp
