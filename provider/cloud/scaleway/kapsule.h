#pragma once

#include "cloud/account.h"
#include "cloud/rest/managed_pools.h"

namespace snp::scaleway {

struct KapsuleOptions {
  std::string endpoint;
  std::string region;
  std::string clusterId;
  std::string recordedAccount;
  bool keyIsConfigured = false;

  std::string regionUrl() const;
};

// The pools of one cluster. kapsule.cpp and kapsule_check.cpp each hold a part.
class Kapsule final : public rest::ManagedPools {
 public:
  Kapsule(std::unique_ptr<rest::Api> api, KapsuleOptions options)
      : ManagedPools(std::move(api)), options_(std::move(options)) {}

  CloudAbilities abilities() const override { return {}; }
  Result<std::string> account() override;
  Result<Version> controlPlaneVersion() override;
  Result<Secret> mintKubeconfig() override;
  Result<std::vector<Machine>> machines(const Pool& pool) override;
  Result<NodeForecast> forecast(const PoolSpec& spec) override;

 private:
  Result<Json> cluster() override;
  Result<std::vector<Json>> listObjects() override;
  Result<Json> readObject(const std::string& poolId) override;
  Result<Pool> poolOf(const Json& object) override;
  Result<Findings> checkNewMachines(const PoolSpec& spec, const ExtraCapacity& extra, const Json& cluster,
                                    const std::vector<Pool>& pools) override;
  Findings checkAutoUpgrade(const PoolSpec& spec, JsonView cluster) const override;
  Result<rest::Request> creation(const PoolSpec& spec, const PoolMarks& marks) override;
  NextRequest nextWrite(const rest::Listed& found, const Pool& target) override;
  std::vector<rest::Request> removals(const rest::Listed& found,
                                      const std::vector<Machine>& machines) override;
  rest::Request deletion(const rest::Listed& found, Intent intent) override;
  // There are none.
  Result<> awaitOperation(const rest::Request& /*request*/, const HttpResponse& /*response*/) override {
    return {};
  }

  std::string clusterUrl() const;
  std::string urlOf(const std::string& poolId) const;
  Result<Caller> caller();
  // Like Api::ask(), but `notFound` only if the cluster is certainly gone.
  Result<Json> askOfCluster(const rest::Request& request);
  // The entries under `key` of every page.
  Result<std::vector<Json>> list(const std::string& name, const std::string& key, Query query);

  std::string zoneOf(const PoolSpec& spec) const;
  // One of the Instance API's maps of server types, by their canonical names. Empty if it has no answer.
  Result<Json> serverTypes(const std::string& zone, const std::string& path);

  KapsuleOptions options_;
};

rest::Dialect dialect();

}  // namespace snp::scaleway
