#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/result.h"
#include "cloud/cloud.h"
#include "kube/cluster.h"
#include "model/finding.h"
#include "model/secret_inputs.h"
#include "model/settings.h"
#include "plan/preflight/change_plan.h"

// What the engines' calls do to one lineage of pools.
namespace snp {

// The outside world of one call.
struct Clients {
  Context context;
  Cloud& cloud;
  // Called at most once, and only when the cluster is needed.
  std::function<Result<std::unique_ptr<Cluster>>()> connectCluster;
  // The user gave the kubeconfig, so it may lead to another cluster than the pool's.
  bool userKubeconfig = false;
};

struct PoolRequest {
  std::string lineage;
  std::string owner;  // shortHash of the URN, or of the name
  PoolSpec spec;
  RolloutSettings settings;
  // From the state, where there is one.
  std::optional<PoolSpec> previous;
  // A pool that is ours though it may have no marks yet: the state's `poolId`, or on Create `adopt`.
  std::string poolId;
  // For the record, so that commands can find the cloud with no engine.
  std::string backend;
  Labels location;
  // The state says that its pool has had our labels. An imported pool has none until its first update.
  bool labelled = false;
  // For the record, where `settings` are not the stack's own.
  std::string settingsText;
  bool wasHeld = false;  // as the state has it
  SecretInputs secrets;
  std::string account;  // for the record, as is the stack's name
  std::string stack;
  // In a replacement by the engine: the spec, with what the old pool hands on.
  std::optional<PoolSpec> inherited;
};

// A lineage as it stands.
struct PoolReport {
  Pool pool;  // the one that serves; of two, the older
  std::vector<std::string> nodes;
  std::optional<Version> kubeletVersion;  // the oldest node's
  std::string lastRollout;                // one sentence; empty if this call did none
  bool unfinished = false;
  bool labelsLost = false;  // which counts as unfinished too
  Differences drift;        // from the request's spec
  bool held = false;
  bool adopted = false;        // by this call
  bool newPoolIsGone = false;  // someone has deleted it
};

enum class ChangeKind { none, inPlace, create, blueGreen, rolling };

struct PoolPreview {
  ChangeKind change = ChangeKind::none;
  bool poolChanges = false;  // the pool's ids and name are not known until the apply
  bool nodesChange = false;  // nor are its nodes and their version
  std::string summary;       // what will happen and how; empty if there is nothing to say
  Findings findings;
  ChangePlan plan;
  int extraMachines = 0;  // that it adds at most

  // The summary, and below it the plan with its notes.
  std::string text(PlanFormat format = planFormatOfEnvironment()) const {
    return summary + (plan.workloads.empty() ? "" : "\n" + plan.text(format)) + planLinesOf(findings, format);
  }
};

// A failure can come with a report, which the engine is to store so that it calls again.
struct PoolOutcome {
  std::optional<PoolReport> report;
  std::optional<Error> error;
};

enum class UnfinishedWork { none, change, lostLabels };

// What only the cluster can tell a Diff.
struct DueWork {
  std::optional<std::string> hold;  // why an update would leave the rollout held
  Differences expiredNodes;
};

struct DeleteOptions {
  OnDelete onDelete = OnDelete::drain;
  bool replacement = false;  // the engine is about to create this resource again
};

// These five write nothing.
Result<PoolPreview> previewCreate(const Clients& clients, const PoolRequest& request);
Result<PoolPreview> previewUpdate(const Clients& clients, const PoolRequest& request);
// None if no pool of the lineage is left. Without a reachable cluster, it reports no nodes.
Result<std::optional<PoolReport>> readPools(const Clients& clients, const PoolRequest& request);
// One call to the cloud.
Result<UnfinishedWork> findUnfinishedWork(Cloud& cloud, const PoolRequest& request);
Result<DueWork> findDueWork(const Clients& clients, const PoolRequest& request);

// These run the preflight themselves, and report its warnings.
PoolOutcome createPool(const Clients& clients, const PoolRequest& request);
PoolOutcome updatePool(const Clients& clients, const PoolRequest& request);
Result<> deletePools(const Clients& clients, const PoolRequest& request, const DeleteOptions& options);

// For a delete that is refused: one line each, with the command to type.
std::string howToStopPods(const Reporter& reporter);
std::string howToForceDelete(const Reporter& reporter);

// The error that a preview with blockers becomes: "Cannot replace pool "workers": 2 blockers. ...".
Error refusal(const std::string& action, const Findings& findings, const Reporter& reporter);

}  // namespace snp
