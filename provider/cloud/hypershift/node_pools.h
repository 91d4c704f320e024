#pragma once

#include "cloud/management/pool_objects.h"

namespace snp::hypershift {

inline constexpr const char* nodePoolLabel = "hypershift.openshift.io/nodePool";

BlockFields fieldsOfBlock(JsonView block);
// The Kubernetes minor version of an OpenShift 4 release, such as "4.21.2-multi".
std::optional<Version> kubernetesOf(std::string_view release);

// One hosted cluster's NodePools.
class NodePools final : public management::PoolObjects {
 public:
  NodePools(management::ManagementCluster management, management::Place place);

  Result<Version> controlPlaneVersion() override;
  Result<Secret> mintKubeconfig() override;
  Result<std::vector<Machine>> machines(const Pool& pool) override;
  Result<NodeForecast> forecast(const PoolSpec& spec) override;

 private:
  Result<std::string> apiVersion() override;
  Result<Json> clusterObject() override;
  Result<> readSpec(JsonView object, Pool& pool) override;
  Result<> writeSpec(const PoolSpec& spec, Json& object) override;
  void writeInPlace(const Pool& present, const Pool& wanted, Json& object) const override;
  void writeSize(int size, Json& object) const override;
  Result<Findings> checkMachines(const PoolSpec& spec, JsonView cluster) override;
  std::vector<std::string> undeclarable(const Json& object) const override;
};

}  // namespace snp::hypershift
