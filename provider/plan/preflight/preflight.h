#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/dry_run.h"
#include "model/finding.h"
#include "model/pool.h"
#include "model/routing.h"
#include "model/settings.h"
#include "model/snapshot.h"
#include "plan/method/method.h"
#include "plan/preflight/change_plan.h"

namespace snp {

// Nodes that do not exist yet.
struct ExpectedNodes {
  int count = 0;
  MachineTemplate machines;  // what they will be made from
  MachineTemplate former;    // what the leaving nodes were made from
  std::string logicalName;
  // None: they are like the leaving nodes, as many of each kind.
  std::optional<NodeForecast> forecast;
  std::optional<Duration> bootTime;  // until such nodes were fit for pods, the last time
};

// Has an answer for each dry run, in their order. If time runs out, the last ones are not asked.
using Rehearse = std::function<std::vector<DryRunAnswer>(const std::vector<DryRun>&)>;

struct PreflightInput {
  std::string lineage;  // a resumed run discounts the marks that carry it
  Names leaving;
  Names unusable;  // other nodes that take no pod, such as those that another rollout is to remove
  ExpectedNodes expected;
  bool mayGrow = false;                   // an autoscaler adds nodes when pods find no room
  std::vector<BalancerTarget> balancers;  // those bound to the leaving nodes' pool
  Self self;
  WallTime now;
  bool goingBack = false;  // the leaving nodes are those that an unfinished rollout added
  Routing routing;
  Rehearse rehearse;  // if unset, the server is not asked
  int batches = 1;    // in which the nodes are replaced
  bool removesMachines = true;
  Occasion occasion = Occasion::apply;
  std::vector<std::string> cloudDomains;  // under which a cloud labels each node
};

struct Preflight {
  Findings findings;
  int pods = 0;  // that will move
  int workloads = 0;
  int surged = 0;  // pods, by how they will move
  int evicted = 0;
  int awaited = 0;
  int left = 0;
  ChangePlan plan;
  // These two take permissions that most rollouts do without.
  Names forceDeletesIn;  // namespaces
  bool needsPlaceholders = false;

  // "30 pods of 6 workloads will move: 27 by surge, 3 by eviction."
  std::string summary() const;
  // The summary, the plan and its notes.
  std::string text(PlanFormat format = planFormatOfEnvironment()) const;
};

// Decides from one snapshot how each pod on the leaving nodes will move, and whether it can.
Preflight runPreflight(const Snapshot& snapshot, const RolloutSettings& settings,
                       const PreflightInput& input);

// An override can bring the next harm to light, as when a pod that may go past its budget then leaves a gap.
// This adds those blockers, so that the offers are enough when they are pasted all at once.
void addBlockersBehindOffers(const Snapshot& snapshot, RolloutSettings settings, const PreflightInput& input,
                             Findings& findings);

}  // namespace snp
