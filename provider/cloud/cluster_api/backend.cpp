#include "cloud/cluster_api/backend.h"

#include <nlohmann/json.hpp>

#include "cloud/cluster_api/machine_deployments.h"
#include "cloud/management/block.h"

namespace snp::cluster_api {
namespace {

class ClusterApiBackend final : public management::ManagementBackend {
 public:
  std::string key() const override { return "clusterApi"; }
  std::vector<std::string> labelDomains() const override { return {"x-k8s.io"}; }
  BlockFields fieldsOf(JsonView block) const override { return fieldsOfBlock(block); }

 private:
  std::vector<InputProblem> validateOwn(JsonView block, const PoolSpec& spec) const override {
    std::vector<InputProblem> problems;
    const JsonView bootstrap = block["bootstrap"];
    // With neither, one of them may only be unknown so far. The management cluster refuses that later.
    if (bootstrap.contains("configRef") && bootstrap.contains("dataSecretName")) {
      problems.push_back({"clusterApi.bootstrap.dataSecretName", "configRef is set too. Keep one of them"});
    }
    for (const auto& label : spec.machines.labels) {
      if (reachesNodes(label.first)) continue;
      problems.push_back({"labels." + label.first,
                          "Cluster API would not pass this label on to the nodes. Use a key under "
                          "node.cluster.x-k8s.io/, node-restriction.kubernetes.io/ or "
                          "node-role.kubernetes.io/, or have the bootstrap template's kubelet set it"});
    }
    for (const auto& label : block["machineLabels"].textMap()) {
      const std::string path = "clusterApi.machineLabels." + label.first;
      if (reachesNodes(label.first)) problems.push_back({path, "reaches the nodes, so it belongs in labels"});
      if (isStamped(label.first)) problems.push_back({path, "is set by Cluster API"});
    }
    return problems;
  }

  std::unique_ptr<Cloud> open(management::ManagementCluster cluster, management::Place place) const override {
    return std::make_unique<MachineDeployments>(std::move(cluster), std::move(place));
  }
};

}  // namespace

const Backend& backend() {
  static const ClusterApiBackend instance;
  return instance;
}

}  // namespace snp::cluster_api
