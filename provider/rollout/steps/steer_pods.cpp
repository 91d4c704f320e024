#include "base/text.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<> steerPods(PoolRun& pools, const std::vector<Machine>& outdated, const Names& keepLeaving) {
  const Names outdatedNodes = nodesOf(pools.snapshot(), outdated);
  return pools.run().mark(nodesOf(pools.snapshot(), pools.inventory().machinesOfAllBut("")),
                          [&](const Node& node, NodeMarks& marks) {
                            const bool isOutdated = outdatedNodes.contains(node.name);
                            if (!keepLeaving.contains(node.name) && (marks.leaving || !isOutdated)) {
                              marks = marks.reopened();
                            }
                            marks.outdated = isOutdated;
                            // An autoscaler would remove an emptied node, which is the way back.
                            marks.shielded |= keepLeaving.contains(node.name);
                          });
}

Result<> beginBatch(PoolRun& pools, const std::vector<Machine>& outdated, const std::vector<Machine>& batch) {
  const Names nodes = nodesOf(pools.snapshot(), batch);
  SNP_TRY(steerPods(pools, outdated, nodes));
  pools.run().phase(fmt::format(
      "Moving pods off {}{}",
      nodes.empty() ? "machines that never joined" : listSome({nodes.begin(), nodes.end()}),
      outdated.empty() ? "" : fmt::format(" ({} to go)", counted(std::ssize(outdated), "old node"))));
  return {};
}

}  // namespace snp
