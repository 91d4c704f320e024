#pragma once

#include "cloud/aks/credentials.h"
#include "cloud/rest/managed_pools.h"

namespace snp::aks {

struct ClusterId {
  std::string subscription;
  std::string group;
  std::string name;

  // Reads the resource id of a cluster, in any case.
  static std::optional<ClusterId> parse(const std::string& id);
  std::string text() const;
};

// The agent pools of one cluster. aks.cpp and aks_check.cpp each hold a part.
class Aks final : public rest::ManagedPools {
 public:
  Aks(std::unique_ptr<rest::Api> api, Login login, std::string endpoint, ClusterId cluster, Fields declared)
      : ManagedPools(std::move(api)),
        login_(std::move(login)),
        endpoint_(std::move(endpoint)),
        cluster_(std::move(cluster)),
        declared_(std::move(declared)) {}

  // A subscription's reads come back at one a second, and a rollout makes up to four at a time.
  CloudAbilities abilities() const override { return {.suffix = Suffix::compact, .listInterval = 6s}; }
  // The cluster's id names the subscription, so no other account's can be taken for it.
  Result<std::string> account() override { return ""; }
  Result<Version> controlPlaneVersion() override;
  Result<Secret> mintKubeconfig() override;
  Result<std::vector<Machine>> machines(const Pool& pool) override;

  Result<NodeForecast> forecast(const PoolSpec& spec) override;
  Result<Findings> checkDeletion(const Names& poolIds) override;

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
  Result<> awaitOperation(const rest::Request& request, const HttpResponse& response) override;

  // Of something under the cluster.
  std::string urlOf(const std::string& path, Query query = {}) const;

  // The `value` of every page.
  Result<std::vector<Json>> list(rest::Request request);
  // The token goes wherever a reply points, so that must be the resource manager.
  bool isOwnUrl(const std::string& url) const;

  // Empty if it may not be asked, or has no answer.
  Result<std::vector<Json>> listIfAble(const std::string& name, const std::string& path, const Query& query);
  // The VM sizes of that region, by their names in lower case.
  Result<const Json*> vmSizes(const std::string& region);
  Result<Findings> checkQuotas(const PoolSpec& spec, const ExtraCapacity& extra, const std::vector<Pool>& old,
                               const std::string& region);
  Result<Findings> checkSubnets(const PoolSpec& spec, const ExtraCapacity& extra,
                                const std::vector<Pool>& old, JsonView cluster);

  Login login_;
  std::string endpoint_;
  ClusterId cluster_;
  Fields declared_;
  std::mutex mutex_;
  Json vmSizes_;
};

rest::Dialect dialect();

}  // namespace snp::aks
