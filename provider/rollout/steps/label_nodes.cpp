#include "model/keys.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<> labelNodes(PoolRun& pools, const Names& nodes) {
  const std::string& logicalName = pools.request().spec.logicalName;
  return pools.run().patchNodes(nodes, [&](const Node& node) -> std::optional<NodePatch> {
    if (valueOf(node.labels, keys::pool) == logicalName) return std::nullopt;
    return NodePatch{node.name, node.resourceVersion, {{keys::pool, logicalName}}};
  });
}

}  // namespace snp
