#pragma once

#include <optional>
#include <string>

#include "model/snapshot.h"
#include "model/writes.h"

namespace snp {

// How a workload stood before we touched it.
struct Baseline {
  int ready = 0;
  bool broken = false;  // it was short of pods, or they were crashing, so it says nothing about new nodes
  bool customOwner = false;  // its controller is of a kind that we do not watch
  bool onlyShort = false;    // it was `broken` only by lacking pods; those that it had were healthy
  int restartsPerDay = 0;    // of one pod
  int lapsesPerDay = 0;      // from ready to unready
  // Of a `customOwner` whose pod we stop: its namespace, API version, kind and name, for a later run.
  std::vector<std::string> owner;

  bool wasCrashing() const { return broken && !onlyShort; }
  bool operator==(const Baseline&) const = default;
};

// By workload uid.
using Baselines = Table<Baseline>;

// All that a rollout holds on one node. It is stored on that node, so any later run can go on from it.
struct NodeMarks {
  bool leaving = false;
  bool cordoned = false;  // each of these three reads true only if we made the change
  bool shielded = false;  // from the cluster autoscaler
  bool excluded = false;  // from external load balancers
  bool outdated = false;  // a later batch removes it, so the scheduler avoids it
  bool barred = false;    // DaemonSets start no pod on it
  bool removing = false;  // the cloud may have been asked to remove its machine
  Labels hiddenLabels;
  Baselines baselines;
  std::string madeFrom;
  Names heldPods;  // the uids of those that may go once their budget lets them: see Method::heldByBudget
  bool beforeNodeRan = false;  // the user's hooks
  bool afterNodeRan = false;

  static NodeMarks of(const Node& node);
  bool operator==(const NodeMarks&) const = default;
  // What stays on a node that takes pods again. Workloads are still owed the readiness of their baselines.
  NodeMarks reopened() const { return {.shielded = shielded, .baselines = baselines, .madeFrom = madeFrom}; }
};

// The lineage whose marks the node carries, or empty.
const std::string& markedBy(const Node& node);

// NodeMarks::madeFrom alone.
std::string madeFrom(const Node& node);

// By NodeMarks::heldPods alone.
bool wasHeldByBudget(const Node& node, const std::string& podUid);

// The one write that makes the node carry exactly these marks, if it does not yet. What someone else set
// stays theirs: it is neither noted nor undone.
std::optional<NodePatch> patchToward(const Node& node, const std::string& lineage, const NodeMarks& wanted);

// The taint of a barred node.
Taint barrier();

}  // namespace snp
