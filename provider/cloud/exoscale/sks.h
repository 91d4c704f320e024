#pragma once

#include <map>
#include <mutex>

#include "cloud/account.h"
#include "cloud/cloud.h"
#include "cloud/exoscale/api.h"
#include "cloud/exoscale/instance_types.h"

namespace snp::exoscale {

struct SksOptions {
  std::string zone;
  std::string clusterId;
  std::string recordedAccount;
  std::vector<std::string> listedSecurityGroups;  // the block's
  std::vector<std::string> kubeconfigGroups = {"system:masters"};
  Names spelledDefaults;  // see defaultsSpelledIn()
};

// One SKS cluster. The files sks_*.cpp each hold a part.
class Sks final : public Cloud {
 public:
  Sks(std::unique_ptr<Api> api, SksOptions options)
      : api_(std::move(api)), options_(std::move(options)), types_(*api_, options_.zone) {}

  CloudAbilities abilities() const override { return {.editsPools = true}; }
  Result<std::string> account() override;
  Result<Version> controlPlaneVersion() override;
  Result<Secret> mintKubeconfig() override;
  Result<std::vector<Pool>> pools() override;
  Result<std::vector<Machine>> machines(const Pool& pool) override;
  Result<std::vector<BalancerTarget>> balancers() override;

  Result<Findings> check(const PoolSpec& spec, const ExtraCapacity& extra) override;
  Result<NodeForecast> forecast(const PoolSpec& spec) override;

  Result<Pool> createPool(const PoolSpec& spec, const PoolMarks& marks) override;
  Result<> updatePool(const Pool& present, const Pool& wanted) override;
  Result<> growPool(const Pool& pool, int size) override;
  Result<RemovalAnswer> removeMachines(const Clearance& clearance) override;
  Result<RemovalAnswer> deletePool(const Clearance& clearance) override;

 private:
  // What to do next, given the cluster as it is now.
  struct Step {
    enum class Kind { finish, wait, send };

    Kind kind = Kind::finish;
    Request request;
  };
  // `inDoubt`: an earlier write of this change may have been applied.
  using Planner = std::function<Result<Step>(const Json& cluster, bool inDoubt)>;

  struct Change {
    std::string poolName;
    Planner plan;
    Duration lateness = 0s;  // how long a lost write gets to show before it is sent again
  };

  // Has its id, and an array of `nodepools` that each have an id and a size.
  Result<Json> cluster();
  Error explainMissingCluster();
  Result<bool> isListedWithNoPool();
  Result<Caller> caller();
  Result<std::optional<int64_t>> diskSizeOf(JsonView instance);
  Result<Pool> poolIn(JsonView cluster, JsonView nodepool);
  std::string pathOf(const Pool& pool) const;

  // Returns the id that the operation refers to, if it saw one succeed.
  Result<std::string> apply(const Change& change);
  // Plans with the pool once it is free. A pool that is gone is `notFound`.
  static Planner onceFree(
      const Pool& pool,
      std::function<Result<Step>(const Json& cluster, const Json& nodepool, bool inDoubt)> plan);
  // Sends a removal once. Where its reply does not tell, `hasBegun` looks for its effect on the pool.
  Result<RemovalAnswer> sendRemoval(const Pool& pool, const Request& request, Duration lateness,
                                    const std::function<bool(const Json& nodepool)>& hasBegun);
  // Those of the machines that the pool has, and is not removing yet.
  Result<std::vector<std::string>> remainingOf(const Pool& pool, const Names& machineIds);
  // Polls until `holds`.
  Result<Json> awaitCluster(const std::string& waitingFor, Duration patience,
                            const std::function<bool(const Json&)>& holds);

  std::unique_ptr<Api> api_;
  SksOptions options_;
  InstanceTypes types_;
  std::mutex mutex_;
  std::optional<Caller> caller_;
  std::map<std::string, int64_t> diskSizes_;  // by instance
};

// Null if the cluster has no such pool.
const Json& nodepoolIn(JsonView cluster, const std::string& id);
// The id of the only cluster with this name.
Result<std::string> findCluster(Api& api, const std::string& zone, const std::string& name);

}  // namespace snp::exoscale
