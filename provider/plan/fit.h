#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace snp {

struct Fit {
  // Of the nodes that came closest, what kept the pod off.
  enum class Obstacle {
    none,
    noNode,
    nodeLabels,
    taint,
    volume,
    resources,
    hostPort,
    affinity,
    antiAffinity,
    spread
  };

  Obstacle obstacle = Obstacle::none;
  std::string node;    // where it fits best
  std::string reason;  // "requests 12Gi of memory; a new node offers 7.2Gi"

  bool fits() const { return obstacle == Obstacle::none; }
};

// kube-scheduler's filters, on a cluster that can be changed in thought. It never refuses what the scheduler
// would place, and never preempts. It points into the snapshot, and to every pod that it is given.
class FitModel {
 public:
  // Pods on `closed` nodes still count for affinity, but nothing is placed there, and those nodes are no
  // spread domains. `added` nodes are imagined, and start with the pods of the DaemonSets that select them.
  // Finished and terminating pods take no room, unless `terminatingTakeRoom`.
  FitModel(const Snapshot& snapshot, const Names& closed, std::vector<Node> added = {},
           bool terminatingTakeRoom = false);
  ~FitModel();

  // Where one more pod like this one would go.
  Fit place(const Pod& pod) const;
  // Counts one more pod like this one on the node.
  void add(const Pod& pod, const std::string& node);
  // Takes back an add(), or a pod that the snapshot has on that node.
  void remove(const Pod& pod, const std::string& node);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace snp
