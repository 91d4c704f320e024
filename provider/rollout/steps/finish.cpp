#include "plan/pools/names.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

// Returns the Nodes of removed machines, which stay closed, or pods would be sent to them.
Result<Names> unmarkNodes(Run& run, const Names& keptNodes) {
  Names removed;
  SNP_TRY(run.mark(run.markedNodes(), [&](const Node& node, NodeMarks& marks) {
    if (marks.leaving && !keptNodes.contains(node.name)) {
      removed.insert(node.name);
      marks.baselines.clear();
    } else {
      marks = {};
    }
  }));
  return removed;
}

// A cloud may refuse a node another value for a label than its pool has, so the pool goes first.
Result<> renameLabel(PoolRun& pools, const std::string& poolId) {
  SNP_LET(own, pools.ownPool(poolId));
  const std::string& wanted = pools.request().spec.logicalName;
  if (own.pool.logicalName.empty() || own.pool.logicalName == wanted) return {};
  own.pool.logicalName = wanted;
  if (own.pool.marks.stage == Stage::finished) own.pool.marks.stage = Stage::changing;
  return pools.update(own.pool);
}

std::string finalName(const PoolRun& pools, const Pool& kept, bool meetsSpec) {
  const std::string& declared = pools.request().spec.name;
  std::vector<Pool> others = pools.inventory().allPools;
  std::erase_if(others, [&](const Pool& pool) { return pool.id == kept.id; });
  const std::string name = freeName(declared, others, pools.request().lineage);
  // A rollback drops our suffix too, since no later run would take that for drift.
  const bool renames = isNamedAfter(kept.name, declared) ? name == declared : meetsSpec;
  return renames ? name : kept.name;
}

}  // namespace

Result<> finish(PoolRun& pools, const std::string& keptId, Ending outcome, const std::string& message) {
  Run& run = pools.run();
  run.steering().end();
  const bool meetsSpec = outcome == Ending::finished;
  SNP_LET(kept, pools.ownPool(keptId));
  const Names nodes = kept.nodes(pools.snapshot());
  SNP_TRY(pools.releasePods());
  SNP_LET(removedNodes, unmarkNodes(run, nodes));
  if (meetsSpec) {
    SNP_TRY(renameLabel(pools, keptId));
    SNP_TRY(labelNodes(pools, nodes));
  }

  Pool wanted = meetsSpec ? pools.comparer().conformed(kept.pool) : kept.pool;
  if (pools.cloud().abilities().editsPools) wanted.name = finalName(pools, kept.pool, meetsSpec);
  wanted.marks.stage = Stage::finished;
  wanted.marks.baseSize.reset();
  wanted.marks.deleting = false;
  if (meetsSpec) run.journal().applied(pools.request().spec, keptId);
  SNP_TRY(waitUntilGone(run, removedNodes));
  SNP_TRY(run.journal().end(outcome, message));
  // The pool's label is last, so that a kill before it leaves work that the next Diff finds.
  return pools.update(wanted);
}

}  // namespace snp
