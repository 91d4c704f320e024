#pragma once

#include <string>

#include "model/pool.h"

namespace snp {

struct FreshView;
struct MachinesToRemove;
struct Wait;

// Why machines are to go.
enum class Intent {
  podsMoved,  // their pods run elsewhere now
  lastNodes,  // the cluster is left with no worker, so their pods have been stopped
  force,      // the user has said to delete them as they are
};

// The right to one attempt at removing some machines. Only clear(), in clear.h, makes one.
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
