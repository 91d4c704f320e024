#pragma once

#include <memory>
#include <mutex>

#include "cloud/account.h"
#include "cloud/cloud.h"
#include "cloud/eks/api.h"
#include "cloud/eks/nodegroup.h"

namespace snp::eks {

struct EksOptions {
  std::string clusterName;
  std::string recordedAccount;
  Declared declared;
};

// The managed node groups of one cluster. eks_read.cpp, eks_check.cpp and eks_write.cpp each hold a part.
class Eks final : public Cloud {
 public:
  Eks(std::unique_ptr<Api> api, EksOptions options) : api_(std::move(api)), options_(std::move(options)) {}

  CloudAbilities abilities() const override {
    return {.cannotRoll =
                "EKS cannot remove one chosen machine, since its Auto Scaling group may then end "
                "others to even out the zones"};
  }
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
  // Fails if the account is not the one that the resource was written with.
  Result<Caller> caller();
  // Like Api::ask(), but `notFound` only if the cluster is certainly gone.
  Result<Json> askOfCluster(const Request& request);
  Result<Json> cluster();
  Result<std::vector<std::string>> groupNames();
  Result<Json> nodegroup(const std::string& name);
  // `notFound` also if another group has taken its name.
  Result<Json> sameNodegroup(const Pool& pool);
  // The document holds the group, unless there is none of that name.
  Result<pugi::xml_document> scalingGroupOf(const Pool& pool);
  // EKS's own desiredSize can be out of date, since Cluster Autoscaler resizes the Auto Scaling group.
  Result<int> presentSize(const Pool& pool, int desiredSize);
  std::string groupsPath() const;
  Result<PoolSpec> withSuitableImage(PoolSpec spec);

  // Sends what `plan` makes of the group and its present size once it is free, unless that is empty, and
  // waits for the end.
  Result<> changeConfig(const Pool& pool, const std::function<Json(const Json& nodegroup, int size)>& plan);
  Result<> awaitUpdate(const Pool& pool, Json update);
  Result<> changeTags(const Pool& pool, const Labels& before, const Labels& after);
  // Looks until `done` says so.
  Result<> poll(const std::string& waitingFor, const std::function<Result<bool>()>& done);

  std::unique_ptr<Api> api_;
  EksOptions options_;
  std::mutex mutex_;
  std::optional<Caller> caller_;
};

}  // namespace snp::eks
