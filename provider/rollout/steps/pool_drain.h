#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rollout/drain/drainer.h"
#include "rollout/pool_run.h"
#include "rollout/steps/remover.h"

namespace snp {

// Which of a lineage's machines go: every pool but the kept one, and some chosen machines.
struct Retirement {
  std::string keptId;  // empty: the pods go to other pools' nodes
  Names machineIds;
  bool goingBack = false;        // to the nodes that the pods came from
  bool lastBatch = true;         // no later batch will move these workloads again
  bool keepsOtherPools = false;  // only `machineIds` go
  bool mayHold = true;           // by `rollout.hold`, unless it is going back
  bool inSteps = false;          // by `rollout.steps`
  // With no kept pool: the nodes that take the pods.
  std::function<Names()> remainingNodes;
};

// Empties a pool's machines, and removes them.
class PoolDrain {
 public:
  // The run must have loaded the pods.
  PoolDrain(PoolRun& pools, Retirement retirement);
  PoolDrain(const PoolDrain&) = delete;
  PoolDrain& operator=(const PoolDrain&) = delete;

  Result<> emptyFirstSteps();
  Result<> cordon();
  Result<> movePods() { return drainer_.movePods(); }
  Result<> verify() { return drainer_.verify(); }
  // Clears the machines before each attempt, and keeps the drain going while the cloud is busy.
  Result<> removeMachines();

 private:
  Drain blankDrain() const;
  DrainUpdate updater();
  Result<> update(Drain& drain, bool afresh);
  Result<> askCloud(bool afresh);
  bool isBound() const;
  void noteNewMachines();
  Names bootingMachines() const;

  std::optional<MachinesToRemove> nextToRemove() const;
  Result<> tryToRemove(const MachinesToRemove& machines);
  // Returns what to wait for before the next attempt, if anything.
  Result<std::optional<Wait>> clearAndAsk(const MachinesToRemove& machines);
  Result<> markRemoving(const MachinesToRemove& machines, bool removing);
  bool endsCanary(const Clearance& clearance) const;

  PoolRun& pools_;
  Retirement retirement_;
  Drainer drainer_;
  Remover remover_;
  bool balancersAreListed_ = false;
  Table<std::optional<Instant>> machinesSeenAt_;  // none for those that were there from the start
  Names removedFrom_;                             // pool ids
  Names announced_;                               // likewise
  bool canaryEnded_ = false;
  Duration lookTime_;  // of the last fresh look at the cloud and the cluster
};

// All of a PoolDrain's stages in turn.
Result<> retire(PoolRun& pools, Retirement retirement);

}  // namespace snp
