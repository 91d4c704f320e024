#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/snapshot.h"
#include "model/writes.h"
#include "plan/hash_table.h"
#include "plan/moving/actions.h"
#include "plan/moving/drain.h"
#include "plan/moving/pod_state.h"
#include "plan/node_marks.h"
#include "plan/wait.h"

namespace snp {

// A workload that has had pods on the leaving nodes. It points into the snapshot.
struct MovedWorkload {
  std::string uid;
  std::string key;
  Baseline baseline;
  std::vector<const Pod*> pods;
  int readyPodsOwed = 0;     // once no pod has to move any more
  bool healthCounts = true;  // its restarts and lapses can say something about the new nodes
  Names podsThatStay;        // uids of node-bound pods that came back after their eviction
  int podsWanted = 0;        // by its controller, however many are ready
};

struct Step {
  std::vector<Action> actions;
  std::vector<Wait> waits;   // the most urgent first. Of a mover's, one for each cause
  PodCounts pods;            // those that have yet to leave
  std::string nextToLeave;   // one of them
  bool anyPodMoved = false;  // the leaving nodes have held one, in this run or an earlier one
  Names reconsidered;        // the uids of the workloads that may have changed since the last step
  std::optional<Error> failure;
  Duration lookAgainIn = 500ms;  // even if nothing changes
  bool moving = false;           // some move has started, and its end has not been seen

  int remaining() const { return pods.total(); }
  // The nodes are empty, and every workload is as ready as it was.
  bool done() const { return actions.empty() && waits.empty() && remaining() == 0 && !failure; }
};

}  // namespace snp
