#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/moving/step.h"
#include "plan/other_rollouts.h"
#include "plan/pools/inventory.h"

namespace snp {

// The one place that says that a machine may go. No cloud removes one without its Clearance.

// Why machines are to go.
enum class Intent {
  podsMoved,  // their pods run elsewhere now
  lastNodes,  // the cluster is left with no worker, so their pods have been stopped
  force,      // the user has said to delete them as they are
};

struct MachinesToRemove {
  std::string poolId;
  std::optional<Names> ids;  // none: the pool itself, with all its machines
};

// What a drain found, in the same lists, when all of its gates had passed.
struct DrainReport {
  std::vector<MovedWorkload> workloads;
  Names aliveNodes;
  Names podsThatStay;
  Names claimsGivenUp;
  bool goingBack = false;
};

// The cloud and the cluster, from lists that were made just now.
struct FreshView {
  const Snapshot& snapshot;
  const Inventory& inventory;
  const std::vector<BalancerTarget>& balancers;
  const RolloutSettings& settings;
  WallTime now;
  bool userKubeconfig = false;            // it may lead to another cluster than the pool's
  const DrainReport* drain = nullptr;     // for `podsMoved`
  const OtherRollouts* others = nullptr;  // for `lastNodes`
  Names bootingMachines;                  // they appeared a moment ago, and may join at any time
};

class Clearance;

// Clears the machines, or says what to wait for. A wait with a limit of zero will not pass by itself.
tl::expected<Clearance, Wait> clear(const MachinesToRemove& machines, const FreshView& view, Intent intent);

// The right to one attempt at removing some machines. Only clear() makes one.
class Clearance {
 public:
  const Pool& pool() const { return pool_; }
  bool isForWholePool() const { return wholePool_; }
  const Names& machineIds() const { return machineIds_; }
  Intent intent() const { return intent_; }
  // False if the pool has grown since, by machines that nobody has looked at.
  bool coversSize(int size) const { return intent_ == Intent::force || size <= pool_.size; }
  // "pool workers", "2 machines of pool workers", or "pool workers by force, with no drain".
  std::string text() const;

 private:
  friend tl::expected<Clearance, Wait> clear(const MachinesToRemove&, const FreshView&, Intent);

  Clearance(Pool pool, bool wholePool, Names machineIds, Intent intent)
      : pool_(std::move(pool)), wholePool_(wholePool), machineIds_(std::move(machineIds)), intent_(intent) {}

  Pool pool_;
  bool wholePool_;
  Names machineIds_;
  Intent intent_;
};

}  // namespace snp
