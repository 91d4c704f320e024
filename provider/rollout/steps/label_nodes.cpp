#include "model/keys.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<> labelNodes(PoolRun& pools, const Names& nodes) {
  constexpr int mostConflicts = 10;
  const std::string& logicalName = pools.request().spec.logicalName;
  for (const auto& name : nodes) {
    for (int conflicts = 0; const Node* node = lookUp(pools.snapshot().nodes, name); ++conflicts) {
      if (valueOf(node->labels, keys::pool) == logicalName) break;
      auto patched =
          pools.run().cluster().patchNode({name, node->resourceVersion, {{keys::pool, logicalName}}});
      if (patched || failedWith(patched, ErrorKind::notFound)) break;
      if (!failedWith(patched, ErrorKind::conflict) || conflicts == mostConflicts) return patched;
    }
  }
  return {};
}

}  // namespace snp
