#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "model/settings.h"
#include "plan/method/method.h"
#include "plan/node_marks.h"
#include "plan/traffic/balancers.h"
#include "plan/wait.h"
#include "rollout/record/journal.h"
#include "rollout/record/lease.h"
#include "rollout/steering/steering.h"

namespace snp {

// One call's hold on a cluster: the Lease, the record, and the marks that it puts on nodes and pods.
class Run {
 public:
  // Takes the Lease and opens the record.
  static Result<std::unique_ptr<Run>> begin(const Context& context, Cluster& cluster,
                                            const RolloutSettings& settings, const Record& identity,
                                            const std::string& purpose);

  Run(const Context& context, Cluster& cluster, const RolloutSettings& settings, std::string lineage,
      std::unique_ptr<HeldLease> lease);

  const Context& context() const { return context_; }
  Clock& clock() const { return context_.clock; }
  Cluster& cluster() const { return cluster_; }
  const Snapshot& snapshot() const { return cluster_.snapshot(); }
  const RolloutSettings& settings() const { return settings_; }
  const std::string& lineage() const { return lineage_; }
  Journal& journal() { return journal_; }
  Steering& steering() { return steering_; }

  // Puts the run under its steering, and waits until that lets it make its first change.
  Result<> steer(const SteeredChange& change);
  // Before machines are added or nodes are cordoned.
  Result<> awaitGoAhead();

  // Fails once the run was cancelled, has passed its deadline, or has lost its Lease.
  Result<> mayGoOn();
  // By a cancellation or its deadline.
  bool isCutShort() const;
  bool hasLostLease() const { return lease_->isLost(); }
  // Fills the snapshot from fresh lists.
  Result<> loadEverything();
  // How long that last took.
  Duration listTime() const { return listTime_; }
  // Takes in what has changed, waiting at most `patience`.
  Result<> observe(Duration patience);
  // The same, for a decision about pods. None unless the snapshot is known to be up to date.
  Result<std::optional<Look>> look(Duration patience);
  // For a loop that weighs every pod or node each time. A large cluster changes all the time, so this lets
  // the changes pile up. Returns how long it has slept.
  Duration restAfterWholeCluster();
  // Asks until there is nothing to wait for, or the wait's limit has passed.
  Result<> await(const std::function<Result<std::optional<Wait>>()>& obstacle);

  // The same for something that may not come at all: it returns with no error once `patience` has passed.
  Result<> awaitAtMost(Duration patience, const std::function<std::optional<Wait>()>& obstacle);

  void phase(const std::string& name, bool beginsStep = false);
  // The status line: the phase, how far it is, and what it waits for.
  void show(const std::string& moved, const Wait* wait, const Progress& progress = {});

  // Patches the nodes side by side. After a conflict, `patchFor` is asked again about the node as it is then.
  Result<> patchNodes(Names nodes, const std::function<std::optional<NodePatch>(const Node&)>& patchFor);
  Result<> mark(const Names& nodes, const std::function<void(const Node&, NodeMarks&)>& change);
  // Makes nodes take pods again. Their baselines stay, since workloads are still owed that readiness.
  Result<> reopen(const Names& nodes);
  // Our nodes, as far as the snapshot knows.
  Names markedNodes() const;
  // Gives our detached and withdrawn pods back, and takes our placeholders away. It also works after a
  // cancellation. It fails if a pod could not go back without harm; that pod stays detached, and serves.
  // The cloud is not asked meanwhile, so `balancers` give each health check, but not who passes it now.
  Result<> releasePods(std::vector<BalancerPort> balancers = {});
  // The write may have changed a pod, though the snapshot does not show it yet.
  void noteUnansweredWrite() { writeUnanswered_ = true; }

  // Calls write(0) to write(count - 1), several at once, as Cluster::writeSideBySide() does. None starts
  // after one has failed. Returns the first failure.
  Result<> writeEach(size_t count, const std::function<Result<>(size_t)>& write);

  // Deletes the record and the Lease of a lineage that is gone.
  Result<> forget();

 private:
  Result<std::optional<Look>> takeIn(Duration patience);

  Context context_;
  Cluster& cluster_;
  const RolloutSettings& settings_;
  std::string lineage_;
  std::unique_ptr<HeldLease> lease_;
  Journal journal_;
  Steering steering_;
  std::string phase_;
  std::string status_;
  Names told_;
  Duration listTime_ = 0s;
  bool writeUnanswered_ = false;
  bool releasing_ = false;  // so only the Lease can stop it
};

// The pod that this process runs in, if it is one of the snapshot's.
Self findSelf(const Snapshot& snapshot);

}  // namespace snp
