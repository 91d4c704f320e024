#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/snapshot.h"
#include "model/writes.h"
#include "plan/moving/actions.h"
#include "plan/moving/method.h"
#include "plan/node_marks.h"
#include "plan/wait.h"

namespace snp {

// One port of a balancer that we can ask, in terms of nodes.
struct BalancerPort {
  std::string name;
  std::string address;
  std::vector<int> nodePorts;
  Duration detection = 0s;
  Names members;  // empty if it is bound to another pool
  Names healthy;

  bool carries(const Service& service) const;
};

// Which nodes are to be emptied.
struct Drain {
  std::string lineage;
  Names leaving;
  Names arrivals;  // the nodes whose fitness is in question
  std::vector<BalancerPort> balancers;
  Self self;
  bool mayGrow = false;    // an autoscaler adds nodes when pods find no room
  bool lastBatch = true;   // no later batch will move these workloads again
  bool goingBack = false;  // to the nodes that the pods came from
  bool soaking = false;    // the pods have moved, so a skew is now someone else's doing
  // If set, the nodes stay in the cluster, and only the pods of these uids leave them.
  std::optional<Names> onlyPods;
};

// A workload that has had pods on the leaving nodes. It points into the snapshot.
struct MovedWorkload {
  std::string uid;
  std::string key;
  Baseline baseline;
  std::vector<const Pod*> pods;
  int readyPodsOwed = 0;     // once no pod has to move any more
  bool healthCounts = true;  // its restarts and lapses can say something about the new nodes
};

struct Step {
  std::vector<Action> actions;
  std::vector<Wait> waits;
  int remaining = 0;         // pods that have yet to leave
  std::string nextToLeave;   // one of them
  bool anyPodMoved = false;  // the leaving nodes have held one, in this run or an earlier one
  std::vector<MovedWorkload> workloads;
  Names podsThatStay;  // uids of node-bound pods that came back after their eviction
  std::optional<Error> failure;
  bool full = false;             // more pods could move, but the step has as many writes as it may
  Duration lookAgainIn = 500ms;  // even if nothing changes

  // The nodes are empty, and every workload is as ready as it was.
  bool done() const { return actions.empty() && waits.empty() && remaining == 0 && !failure; }
};

}  // namespace snp
