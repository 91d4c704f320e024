#pragma once

#include "cloud/cloud.h"
#include "simulator/process.h"

namespace snp::sim {

struct CloudTraits {
  // Like Exoscale. Otherwise it neither rolls nor renames, and shows nothing of a machine's template.
  bool flexible = true;
  bool removesChosenMachines = false;  // though it is not flexible, like AKS
  std::optional<int> machineQuota;
  bool showsBusyPools = true;  // otherwise only a refused write tells, as a 503 does
};

// One process's connection to the world's cloud.
class ModelCloud : public Cloud {
 public:
  ModelCloud(Process& process, World& world, const CloudTraits& traits)
      : process_(process), world_(world), traits_(traits) {}

  CloudAbilities abilities() const override {
    return {traits_.flexible, traits_.flexible || traits_.removesChosenMachines
                                  ? ""
                                  : "it picks the machines to remove itself"};
  }
  Result<std::string> account() override;
  Result<Version> controlPlaneVersion() override { return world_.controlPlane; }
  Result<Secret> mintKubeconfig() override { return fail(ErrorKind::denied, "the model needs none"); }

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
  Result<> changePool(const std::string& id, const std::string& what,
                      const std::function<Result<>(Pool&)>& apply);
  Result<RemovalAnswer> tryRemoval(const Clearance& clearance, const std::string& what,
                                   const std::function<Result<>(Pool&)>& apply);
  bool isBusy(const std::string& poolId) const;
  bool withinQuota(int extra) const;
  void remove(const std::string& id);

  Process& process_;
  World& world_;
  CloudTraits traits_;
};

// Starts one more machine from the pool's template.
void addMachine(World& world, Pool& pool);

inline constexpr int ingressPort = 30080;

}  // namespace snp::sim
