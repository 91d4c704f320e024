#pragma once

#include <functional>
#include <optional>

#include "plan/moving/mover.h"
#include "rollout/drain/executor.h"
#include "rollout/drain/shortfalls.h"
#include "rollout/drain/verifier.h"
#include "rollout/run.h"
#include "rollout/steering/hooks.h"

namespace snp {

// Brings a drain's nodes and balancers up to date. With `afresh` it must not answer from memory, and without,
// it must not wait for the cloud.
using DrainUpdate = std::function<Result<>(Drain& drain, bool afresh)>;

// Empties nodes in a loop that looks at the cluster, lets the mover and the gates decide, and sends their
// writes. All else that can be slow runs beside it. Each stage goes on doing the work of those before it,
// since nodes join and pods land at any time. The cluster must have loaded everything, and follow it.
class Drainer {
 public:
  Drainer(Run& run, Drain drain, DrainUpdate update);

  // Returns once the leaving nodes take no pod, and carry their workloads' baselines.
  Result<> cordon();
  // Returns once they are empty, and every workload is as ready as before.
  Result<> movePods();
  // Returns once every gate has passed: the soak, the pods' health, the nodes' heartbeats, and so on.
  Result<> verify();
  // The same, and then stops the DaemonSet pods that take requests.
  Result<> verifyForRemoval();
  // Asks the same of fresh lists. None if they show more to do. The report lasts until the snapshot changes.
  Result<std::optional<DrainReport>> verifyAfresh();
  // For a drain that is `givingBack`, and so needs no DrainUpdate.
  Result<> givePodsBack() { return runUntil(&Step::done); }
  // Keeps the nodes empty and the gates watched for that long, while showing why the machines cannot go yet.
  Result<> waitFor(const Wait& obstacle, Duration duration);
  // Starts rollout.timeout anew.
  void noteProgress();
  // The cloud may be removing the machines, so a hold could no longer keep them.
  void noteRemovalAsked() { canBeHeld_ = false; }

 private:
  Result<> runUntil(const std::function<bool(const Step&)>& reached);
  Result<> prepare();
  // Takes up what earlier runs have done of this drain, under `rollout.runFor`.
  void resumeProgress();
  Result<> noteNoLook();
  bool isUpdateDue() const;
  Result<> updateDrain(bool afresh);
  Result<Step> decide(bool afresh);
  Result<> runHook(NodeHook& hook);
  Result<> judgeProgress(const Step& step);

  Run& run_;
  Drain drain_;
  DrainUpdate update_;
  Mover mover_;
  Verifier verifier_;
  Shortfalls shortfalls_;
  Executor executor_;
  NodeHook beforeNode_;
  NodeHook afterNode_;
  Names awaitingHook_;  // leaving nodes that the mover is not told of until their beforeNode hook has run
  std::optional<Instant> blindSince_;
  bool canBeHeld_;
  bool isPrepared_ = false;
  bool verifying_ = false;
  std::optional<Instant> drainUpdatedAt_;
  Instant progressAt_;
  int mostRemaining_ = 0;
  std::optional<int> fewestRemaining_;
  std::optional<Wait> obstacle_;  // of waitFor()
  Instant obstacleSince_;
};

}  // namespace snp
