#include <algorithm>

#include "plan/moving/stored_baselines.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<> copyBaselinesToNewNodes(Run& run) {
  Baselines all;
  Table<Baselines> shares;  // by new node
  for (const std::string& name : run.markedNodes()) {
    const NodeMarks marks = NodeMarks::of(run.snapshot().nodes.at(name));
    if (marks.shielded && !marks.leaving && !marks.outdated) shares.try_emplace(name);
    if (!marks.leaving) continue;
    for (const auto& [uid, baseline] : marks.baselines)
      merge(all.try_emplace(uid, baseline).first->second, baseline);
  }
  if (shares.empty()) return {};
  // They are dealt out, since a node's annotations are limited.
  Names nodes;
  auto next = shares.begin();
  for (const auto& entry : all) {
    next->second.insert(entry);
    nodes.insert(next->first);
    if (++next == shares.end()) next = shares.begin();
  }
  return run.mark(nodes, [&](const Node& node, NodeMarks& marks) {
    for (const auto& [uid, baseline] : shares.at(node.name)) marks.baselines[uid] = baseline;
  });
}

Result<> growDuringHold(PoolRun& pools) {
  const PoolSpec& spec = pools.request().spec;
  const auto& all = pools.inventory().ownPools;
  const auto newest =
      std::find_if(all.rbegin(), all.rend(), [](const PoolWithMachines& own) { return own.canStay(); });
  // The size may be meant for machines of another type.
  if (newest == all.rend() || newest->pool.machines.fields != spec.machines.fields) return {};
  const std::string id = newest->pool.id;
  const Names known = idsOf(newest->machines);
  const int added = spec.size - newest->pool.marks.baseSize.value_or(newest->pool.size);
  const int size = newest->pool.size + added;
  if (added <= 0) return {};
  SNP_TRY(growPool(pools, id, size));
  SNP_LET(grown, pools.ownPool(id));
  if (grown.pool.marks.baseSize) {
    grown.pool.marks.baseSize = spec.size;
    SNP_TRY(pools.update(grown.pool));
  }
  return waitForNodes(
      pools, {.poolId = id, .count = size, .exceptMachines = known, .forPods = false, .ofAnySpec = true});
}

}  // namespace snp
