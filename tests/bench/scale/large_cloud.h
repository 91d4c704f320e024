#pragma once

#include "cloud/cloud.h"
#include "large_cluster.h"

namespace snp::scale {

// The pools of a LargeCluster. It does what a blue-green rollout asks for, at once.
class LargeCloud : public Cloud {
 public:
  LargeCloud(ModelTime& time, LargeCluster& cluster, Pool first)
      : time_(time), cluster_(cluster), pools_{std::move(first)} {}

  CloudAbilities abilities() const override { return {.cannotRoll = "the model cannot"}; }
  Result<std::string> account() override { return ""; }
  Result<Version> controlPlaneVersion() override { return cluster_.version(); }
  Result<Secret> mintKubeconfig() override { return unused(); }
  Result<std::vector<Pool>> pools() override { return pools_; }
  Result<std::vector<Machine>> machines(const Pool& pool) override;
  Result<std::vector<BalancerTarget>> balancers() override { return {}; }
  Result<Findings> check(const PoolSpec&, const ExtraCapacity&) override { return {}; }
  Result<NodeForecast> forecast(const PoolSpec&) override { return {}; }
  Result<Pool> createPool(const PoolSpec& spec, const PoolMarks& marks) override;
  Result<> updatePool(const Pool& present, const Pool& wanted) override;
  Result<> growPool(const Pool&, int) override { return unused(); }
  Result<RemovalAnswer> removeMachines(const Clearance&) override { return unused(); }
  Result<RemovalAnswer> deletePool(const Clearance& clearance) override;

 private:
  static tl::unexpected<Error> unused() {
    return fail(ErrorKind::invalid, "a blue-green rollout needs no such call");
  }

  ModelTime& time_;
  LargeCluster& cluster_;
  std::vector<Pool> pools_;
};

}  // namespace snp::scale
