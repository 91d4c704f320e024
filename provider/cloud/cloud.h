#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/secret.h"
#include "model/finding.h"
#include "model/pool.h"
#include "plan/pools/names.h"
#include "plan/removal/clearance.h"

namespace snp {

struct CloudAbilities {
  // A pool can get another name and another template, and keep its machines.
  bool editsPools = false;
  // Why it cannot remove chosen machines. Empty if it can.
  std::string cannotRoll;
  Suffix suffix = Suffix::dashed;
  // How often a run may list the pools and their machines.
  Duration listInterval = 2s;
};

// What a step is about to ask of the cloud.
struct ExtraCapacity {
  int extraPools = 0;
  int extraMachines = 0;
};

// What came of one attempt to remove machines.
struct RemovalAnswer {
  enum class Kind {
    done,     // they are gone
    busy,     // nothing was changed
    unclear,  // the request may have arrived, but no effect shows
    partial,  // some are gone, and the others need another attempt
  };

  Kind kind = Kind::done;
  std::string reason;  // unless done

  static RemovalAnswer busy(std::string reason) { return {Kind::busy, std::move(reason)}; }
  static RemovalAnswer unclear(std::string reason) { return {Kind::unclear, std::move(reason)}; }
  static RemovalAnswer grown() { return busy("the pool has grown"); }
};

// Those of a cluster's pools that one of this spec would succeed.
inline std::vector<Pool> predecessorsAmong(std::vector<Pool> pools, const PoolSpec& spec) {
  // An imported pool has no label of ours yet.
  std::erase_if(pools, [&](const Pool& pool) {
    return pool.logicalName.empty() ? pool.name != spec.name : pool.logicalName != spec.logicalName;
  });
  return pools;
}

// The node pools of one cluster. Calls retry what is passing, so an error is final. A write waits until the
// pool is free and the cloud's operation has ended, and takes effect once even if a reply is lost.
// `notFound` means that the object is certainly gone; if credentials may be another account's, it is
// `denied`.
class Cloud {
 public:
  virtual ~Cloud() = default;

  virtual CloudAbilities abilities() const = 0;
  // Names the account without a secret, or is empty if the cloud does not tell.
  virtual Result<std::string> account() = 0;
  virtual Result<Version> controlPlaneVersion() = 0;
  // Short-lived, where the cloud offers that.
  virtual Result<Secret> mintKubeconfig() = 0;

  // All of the cluster's, ours or not. `notFound`: the cluster is gone.
  virtual Result<std::vector<Pool>> pools() = 0;
  virtual Result<std::vector<Machine>> machines(const Pool& pool) = 0;
  // Every balancer port that is bound to one of the cluster's pools, with its members' health.
  virtual Result<std::vector<BalancerTarget>> balancers() = 0;

  // Read-only: what the cloud would refuse, such as an unknown type or a spent quota. A finding that a
  // smaller demand could avoid has a code that starts with "limit-".
  virtual Result<Findings> check(const PoolSpec& spec, const ExtraCapacity& extra) = 0;
  virtual Result<NodeForecast> forecast(const PoolSpec& spec) = 0;
  // Why the cloud would refuse to delete all of these pools.
  virtual Result<Findings> checkDeletion(const Names& /*poolIds*/) { return {}; }

  // Makes a pool with the spec's name and size. Does not wait for its nodes.
  virtual Result<Pool> createPool(const PoolSpec& spec, const PoolMarks& marks) = 0;
  // Writes the name, logical name, marks, live fields and template where `wanted` differs from `present`.
  // All else stays as the cloud has it, stamps included. No machine is replaced.
  virtual Result<> updatePool(const Pool& present, const Pool& wanted) = 0;
  // Never lowers the size, since the cloud would pick the victims.
  virtual Result<> growPool(const Pool& pool, int size) = 0;

  // These two never wait for a busy pool and send their request at most once, since a clearance holds only
  // for a moment. Once the cloud has taken the request, they wait for its end.
  // Removes exactly the cleared machines, and lowers the size by as many.
  virtual Result<RemovalAnswer> removeMachines(const Clearance& clearance) = 0;
  virtual Result<RemovalAnswer> deletePool(const Clearance& clearance) = 0;
};

}  // namespace snp
