#pragma once

#include <optional>

#include "plan/other_rollouts.h"
#include "rollout/pool_run.h"
#include "rollout/steps/remover.h"

namespace snp {

// Deletes the pools of a cluster's last nodes, whose pods have nowhere to go.
class LastNodesRemoval {
 public:
  explicit LastNodesRemoval(PoolRun& pools) : pools_(pools), run_(pools.run()), remover_(run_.context()) {}

  // Stops the pods, and tries once to delete the first pool. If that has to wait, it pauses and returns.
  Result<> attempt(OtherRollouts& others, OnDelete onDelete);

 private:
  Result<> pauseFor(Wait obstacle);

  PoolRun& pools_;
  Run& run_;
  Remover remover_;
  bool announcedStop_ = false;
  Names announcedPools_;
  Duration lookTime_ = 0s;  // of the last fresh look at the cloud and the cluster
  std::optional<Instant> waitingSince_;
};

}  // namespace snp
