#include <algorithm>

#include "base/text.h"
#include "rollout/strategies.h"

namespace snp {
namespace {

constexpr Duration latecomerPatience = 3min;

// Removes the machines that do not join.
Result<> settleLatecomers(PoolRun& pools, const std::string& poolId) {
  SNP_LET(own, pools.ownPool(poolId));
  SNP_LET(absent, awaitLatecomers(pools.run(), own.machines));
  return absent.empty() ? Result<>() : pools.retire(poolId, idsOf(absent), {.goingBack = true});
}

Result<> changeTemplate(PoolRun& pools, const std::string& poolId, int size) {
  const SpecComparer comparer = pools.comparer();
  SNP_LET(before, pools.ownPool(poolId));
  const bool replaces = !comparer.outdated(before, pools.snapshot()).empty();
  SNP_TRY(noteOrigins(pools, poolId));
  SNP_LET(present, pools.ownPool(poolId));
  Pool wanted = comparer.conformed(present.pool);
  if (replaces) {
    wanted.marks.baseSize = size;
    if (wanted.marks.stage != Stage::rolling) wanted.marks.stage = Stage::canary;
  }
  return pools.update(wanted);
}

// Closes what goes later to new pods where the scheduler has a choice, and opens what no longer goes.
Result<> steerPods(PoolRun& pools, const PoolWithMachines& own, const std::vector<Machine>& outdated,
                   const Names& keepLeaving) {
  const Names outdatedNodes = nodesOf(pools.snapshot(), outdated);
  return pools.run().mark(own.nodes(pools.snapshot()), [&](const Node& node, NodeMarks& marks) {
    const bool isOutdated = outdatedNodes.contains(node.name);
    if (!keepLeaving.contains(node.name) && (marks.leaving || !isOutdated)) {
      marks = {.shielded = marks.shielded, .baselines = marks.baselines, .madeFrom = marks.madeFrom};
    }
    marks.outdated = isOutdated;
  });
}

// Returns whether there was a batch to remove.
Result<bool> rollOneBatch(PoolRun& pools, const std::string& poolId, int size) {
  Run& run = pools.run();
  const RolloutSettings& settings = run.settings();
  SNP_LET(before, pools.ownPool(poolId));
  const std::vector<Machine> outdated = pools.comparer().outdated(before, pools.snapshot());
  const int stale = static_cast<int>(outdated.size());
  const int fresh = static_cast<int>(before.machines.size()) - stale;
  const bool rolling = before.pool.isRolling();
  const int total =
      stale == 0 ? size : std::min(size + surgeOf(settings, size), std::max(size, fresh) + stale);

  // A node that an earlier run closed, and that stays after all, must be open before it is waited for.
  if (stale > 0 || (rolling && fresh <= size))
    SNP_TRY(steerPods(pools, before, outdated, nodesOf(pools.snapshot(), outdated)));
  SNP_TRY(pools.grow(poolId, total));
  // Mere growth does not wait for a machine that was ailing before.
  const Names settled = idsOf(rolling ? outdated : before.machines);
  if (fresh <= size || stale > 0) {
    SNP_TRY(pools.awaitMachines(poolId, total, settled, rolling));
  }

  SNP_LET(own, pools.ownPool(poolId));
  const int surplus = static_cast<int>(own.machines.size()) - size;
  if (stale == 0 &&
      (surplus <= 0 || (!rolling && pools.request().spec.sizeFrom(size + surplus) == size + surplus)))
    return false;
  SNP_TRY(pools.loadPods());
  const WallTime now = run.clock().wallNow();
  const auto batch =
      stale == 0 ? chooseSurplus(own, size, pools.snapshot(), settings, now)
                 : chooseBatch(outdated, std::max(1, surplus + unavailableOf(settings, size)),
                               pools.snapshot(), settings, now, own.pool.marks.stage == Stage::canary);
  const Names nodes = nodesOf(pools.snapshot(), batch);
  SNP_TRY(steerPods(pools, own, outdated, nodes));
  run.phase(fmt::format("Moving pods off {}{}",
                        nodes.empty() ? "machines that never joined" : listSome({nodes.begin(), nodes.end()}),
                        stale > 0 ? fmt::format(" ({} to go)", counted(stale, "old node")) : ""));
  SNP_TRY(pools.retire(poolId, idsOf(batch), {.lastBatch = std::ssize(batch) >= stale}));
  return true;
}

}  // namespace

Result<std::vector<Machine>> awaitLatecomers(Run& run, std::vector<Machine> machines) {
  const Instant end = run.clock().now() +
                      std::min({latecomerPatience, run.settings().readyTimeout, run.settings().timeout / 2});
  SNP_TRY(run.await([&]() -> Result<std::optional<Wait>> {
    std::erase_if(machines,
                  [&](const Machine& machine) { return nodeOf(run.snapshot(), machine) != nullptr; });
    if (machines.empty() || run.clock().now() >= end) return std::nullopt;
    return Wait{counted(std::ssize(machines), "machine") + " to join the cluster"};
  }));
  return machines;
}

Result<> noteOrigins(PoolRun& pools, const std::string& poolId) {
  SNP_LET(own, pools.ownPool(poolId));
  const std::string origin = pools.comparer().originOf(own);
  if (origin == originOf(pools.request().spec)) return {};
  // A machine that joins after the template has changed would pass for a new one.
  SNP_TRY(settleLatecomers(pools, poolId));
  return pools.run().mark(own.nodes(pools.snapshot()), [&](const Node&, NodeMarks& marks) {
    if (marks.madeFrom.empty()) marks.madeFrom = origin;
  });
}

Result<> rollMachines(PoolRun& pools, const std::string& poolId, int size) {
  SNP_LET(found, pools.ownPool(poolId));
  SNP_TRY(changeTemplate(pools, poolId, size));
  // A machine that never joined is what paused the last run, and would pause this one.
  if (found.pool.isRolling()) SNP_TRY(settleLatecomers(pools, poolId));
  for (bool more = true; more;) {
    SNP_LET(rolled, rollOneBatch(pools, poolId, size));
    more = rolled;
  }
  return {};
}

Result<> backOutOfRolling(PoolRun& pools, const Pool& before) {
  SNP_TRY(pools.refresh());
  SNP_TRY(pools.loadPods());
  SNP_LET(own, pools.ownPool(before.id));
  const auto added = chooseSurplus(own, before.size, pools.snapshot(), pools.run().settings(),
                                   pools.run().clock().wallNow());
  const Names going = nodesOf(pools.snapshot(), added);
  SNP_TRY(steerPods(pools, own, {}, going));
  Names staying = own.nodes(pools.snapshot());
  std::erase_if(staying, [&](const std::string& name) { return going.contains(name); });
  SNP_TRY(pools.awaitReturn(staying));
  pools.run().phase("Moving pods back to the old nodes");
  SNP_TRY(pools.retire(before.id, idsOf(added), {.goingBack = true}));

  // The template goes back last: while a new machine remains, the pool's marks must still describe it.
  SNP_LET(present, pools.ownPool(before.id));
  Pool wanted = present.pool;
  wanted.machines = before.machines;
  wanted.liveFields = before.liveFields;
  wanted.marks.templateHash = before.marks.templateHash;
  wanted.marks.triggersHash = before.marks.triggersHash;
  return pools.update(wanted);
}

}  // namespace snp
