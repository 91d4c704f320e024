#pragma once

#include <functional>
#include <memory>
#include <random>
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
  std::string node;        // where it fits best
  std::string reason;      // "requests 12Gi of memory; a new node offers 7.2Gi"
  bool contested = false;  // other pods keep it off a node that it could use

  bool fits() const { return obstacle == Obstacle::none; }
  // More nodes of the same kind would not help.
  bool isMismatch() const {
    return obstacle == Obstacle::nodeLabels || obstacle == Obstacle::taint || obstacle == Obstacle::volume;
  }
  // Another scheduler may count room in its own way, but selectors, taints and volumes bind it too.
  bool rulesOut(const PodSpec& spec) const { return !fits() && (spec.defaultScheduler || isMismatch()); }
};

// An imagined node gives its CSI attach limits as allocatable resources: this, then the driver's name.
inline constexpr const char* attachLimitPrefix = "attachable-volumes-csi-";

// "250m" of cpu, "7.2Gi" of memory, "3" of a device.
std::string formatQuantity(std::string_view resource, int64_t amount);

// Whether a DeviceClass provides the resource, so that no node need offer it.
bool isDynamicResource(const Snapshot& snapshot, const std::string& resource);

// Not if it has finished or is terminating, or is a placeholder of ours.
bool takesRoom(const Pod& pod);

// kube-scheduler's filters, on a cluster that can be changed in thought. It never refuses what the scheduler
// would place, and never preempts. It points into the snapshot, and to every pod that it is given.
class FitModel {
 public:
  // Which pods it starts with, of the snapshot's and of the added nodes' DaemonSets. Null: all.
  using PodFilter = std::function<bool(const Pod&)>;

  // Pods on `closed` nodes still count for affinity, but nothing is placed there, and those nodes are no
  // spread domains. `added` nodes are imagined, and start with the pods of the DaemonSets that select them.
  // One that has the name of a real node stands in for it, and keeps its pods.
  // Only pods for which takesRoom() holds count.
  FitModel(const Snapshot& snapshot, const Names& closed, std::vector<Node> added = {},
           PodFilter startWith = nullptr);
  ~FitModel();

  // Where one more pod like this one would go. Like the scheduler, it compares only a sample of a large
  // cluster's fitting nodes. A detached pod stands for its replacement, here and in add().
  // With dice, the choice among the nodes that fit varies, as with scores that we do not know.
  Fit place(const Pod& pod, std::minstd_rand* dice = nullptr) const;
  // Counts one more pod like this one on the node.
  void add(const Pod& pod, const std::string& node);
  // Takes back an add(), or a pod that the snapshot has on that node.
  void remove(const Pod& pod, const std::string& node);
  // What is free, in sum, on the nodes that any of these pods selects and tolerates.
  int64_t freeFor(const std::vector<const Pod*>& pods, const std::string& resource) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace snp
