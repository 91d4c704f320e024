#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "plan/hash_table.h"
#include "plan/moving/workload_status.h"
#include "plan/scheduling/fit.h"

namespace snp {

// A FitModel that lasts from step to step. It keeps no pointer to a pod or node of the snapshot, which would
// go stale: it has copies of the nodes, and one model pod for all pods that are alike.
class NodeOccupancy {
 public:
  // Must hear of every change, but for one of everything or of the drain: those take a new NodeOccupancy.
  // Returns whether the nodes have changed so that it starts over, and has forgotten each add().
  bool update(const DrainView& view, const Changes& changes);

  // The model pod that stands for this one's replacement. It lasts as long as this object.
  const Pod& replacementOf(const Pod& pod);
  // Where the model pod would go.
  Fit place(const DrainView& view, const Pod& modelPod);
  // The same for the replacement of a pod of the snapshot, if that pod had gone.
  Fit placeInsteadOf(const DrainView& view, const Pod& pod);
  // These two are for a node that place() has named.
  void add(const Pod& modelPod, const std::string& node);
  void remove(const Pod& modelPod, const std::string& node);
  // Whether a node that stays runs a pod of a lower priority. Ask place() first.
  bool hasPodBelow(int priority) const {
    return !priorities_.empty() && priorities_.begin()->first < priority;
  }

 private:
  struct NodeCopy {
    Node node;
    bool closed = false;
  };

  struct Placed {
    const Pod* modelPod;
    const NodeCopy* on;
  };

  struct ByPlacement {
    bool operator()(const Pod& a, const Pod& b) const;
  };

  void build(const DrainView& view);
  bool nodeDiffers(const DrainView& view, const std::string& name) const;
  const Pod& modelOf(const Pod& pod);
  void follow(const std::string& key, const Pod* pod);
  void count(const Placed& placed, int change);

  std::set<Pod, ByPlacement> modelPods_;
  std::unique_ptr<FitModel> model_;  // null until it is needed
  HashTable<NodeCopy> nodes_;
  HashTable<Placed> placed_;       // by pod key
  std::map<int, int> priorities_;  // how many pods on open nodes have each
  size_t additions_ = 0;
};

// Whether the node takes no pod that this drain moves.
bool isClosedToPods(const DrainView& view, const Node& node);

}  // namespace snp
