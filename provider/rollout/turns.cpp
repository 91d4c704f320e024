#include "rollout/turns.h"

#include <algorithm>

#include "base/text.h"
#include "plan/other_rollouts.h"
#include "rollout/pool_run.h"

namespace snp {
namespace {

Loan loanOf(PoolRun& pools) {
  return quotaOnLoan(pools.run().context(), pools.inventory(), pools.snapshot(), pools.run().lineage());
}

// By node, our marks on those that are to go and still take pods.
Table<NodeMarks> awaitingCordon(const Run& run) {
  Table<NodeMarks> nodes;
  for (const std::string& name : run.markedNodes()) {
    const Node& node = run.snapshot().nodes.at(name);
    const NodeMarks marks = NodeMarks::of(node);
    if (!node.unschedulable && (marks.leaving || marks.outdated)) nodes[name] = marks;
  }
  return nodes;
}

Result<> awaitReturnOf(PoolRun& pools, const Loan& loan) {
  Run& run = pools.run();
  run.phase(fmt::format("Waiting for its turn, since the quota is in use by {}", listSome(loan.pools)));
  // The other runs would wait for the cordon of nodes that are marked to go.
  const Table<NodeMarks> before = awaitingCordon(run);
  Names nodes;
  for (const auto& [name, marks] : before) nodes.insert(name);
  const auto markToGo = [&](bool areToGo) {
    return run.mark(nodes, [&](const Node& node, NodeMarks& marks) {
      marks.leaving = areToGo && before.at(node.name).leaving;
      marks.outdated = areToGo && before.at(node.name).outdated;
    });
  };
  SNP_TRY(markToGo(false));
  SNP_TRY(run.await([&]() -> Result<std::optional<Wait>> {
    SNP_TRY(pools.refreshNowAndThen());
    SNP_TRY(run.steering().obstacle(true));
    if (loanOf(pools).machines < loan.machines) return std::nullopt;
    return Wait{fmt::format("{} to give back {}", listSome(loan.pools), counted(loan.machines, "machine")),
                "Raise the quota, or rollout.timeout."};
  }));
  SNP_TRY(run.awaitGoAhead());
  return markToGo(true);
}

}  // namespace

Loan quotaOnLoan(const Context& context, const Inventory& inventory, const Snapshot& snapshot,
                 const std::string& ownLineage) {
  OtherRollouts others(ownLineage);
  others.observe(snapshot, context.clock.now(), context.clock.wallNow());
  Loan loan;
  for (const std::string& lineage : others.lineages()) {
    int machines = 0;
    int needed = 0;
    std::string name;
    for (const Pool& pool : inventory.allPools) {
      if (pool.marks.lineage != lineage) continue;
      machines += pool.size;
      needed = std::max(needed, pool.marks.baseSize.value_or(pool.size));
      name = pool.logicalName;
    }
    if (machines <= needed) continue;
    loan.machines += machines - needed;
    loan.pools.push_back(fmt::format(R"(pool "{}")", name));
  }
  return loan;
}

bool exceedsQuota(const Findings& findings) {
  return std::ranges::count(findings, codes::limitQuota, &Finding::code) > 0;
}

Finding takesTurnsWith(const std::string& name, const std::vector<std::string>& others) {
  return {codes::takesTurns, "pool " + name,
          fmt::format("the quota has no room for its extra machines beside those of {}, so they take turns",
                      listSome(others, 10)),
          "Each waits until another has deleted its old machines."};
}

Result<bool> awaitTurn(PoolRun& pools, const ExtraCapacity& extra) {
  for (bool hasWaited = false;; hasWaited = true) {
    const Loan loan = loanOf(pools);
    if (loan.machines == 0) return hasWaited;
    SNP_LET(findings, pools.cloud().check(pools.request().spec, extra));
    if (!exceedsQuota(findings)) return hasWaited;
    SNP_TRY(awaitReturnOf(pools, loan));
  }
}

}  // namespace snp
