#pragma once

#include "cloud/management/pool_objects.h"

namespace snp::cluster_api {

BlockFields fieldsOfBlock(JsonView block);
// Whether Cluster API copies such a label from a Machine to its Node.
bool reachesNodes(std::string_view labelKey);
// Whether Cluster API sets such a label on Machines by itself.
bool isStamped(std::string_view labelKey);

// One workload cluster's MachineDeployments, in v1beta2 or v1beta1.
class MachineDeployments final : public management::PoolObjects {
 public:
  MachineDeployments(management::ManagementCluster management, management::Place place);

  Result<Version> controlPlaneVersion() override;
  Result<Secret> mintKubeconfig() override;
  Result<std::vector<Machine>> machines(const Pool& pool) override;
  // What a machine will be like is in a template that only its infrastructure provider can read.
  Result<NodeForecast> forecast(const PoolSpec& /*spec*/) override { return NodeForecast{}; }

 private:
  Result<std::string> apiVersion() override { return management().clusterApiVersion(); }
  Result<Json> clusterObject() override;
  Result<> readSpec(JsonView object, Pool& pool) override;
  Result<> writeSpec(const PoolSpec& spec, Json& object) override;
  void writeInPlace(const Pool& present, const Pool& wanted, Json& object) const override;
  Result<Findings> checkMachines(const PoolSpec& spec, JsonView cluster) override;
  Result<Findings> checkSuccession(JsonView old, const PoolSpec& spec) override;
  std::vector<std::string> undeclarable(const Json& object) const override;

  Result<Json> controlPlane();
  Result<> awaitControlPlaneUpgrade();
  // As it spells it, such as v1.34.3+rke2r1.
  Result<std::string> controlPlaneVersionText();
  Result<std::string> versionFor(const PoolSpec& spec);
};

}  // namespace snp::cluster_api
