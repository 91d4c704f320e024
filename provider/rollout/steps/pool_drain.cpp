#include "rollout/steps/pool_drain.h"

#include <algorithm>

#include "rollout/balancer_ports.h"
#include "rollout/preflight.h"
#include "rollout/steps/empty_nodes.h"

namespace snp {
namespace {

constexpr Duration bootPatience = 3min;

}  // namespace

PoolDrain::PoolDrain(PoolRun& pools, Retirement retirement)
    : pools_(pools),
      retirement_(std::move(retirement)),
      drainer_(pools.run(), blankDrain(), updater()),
      remover_(pools.run().context()),
      lookTime_(pools.run().listTime()) {
  for (const auto& own : pools.inventory().ownPools) {
    for (const Machine& machine : own.machines) machinesSeenAt_[machine.id] = std::nullopt;
  }
}

Drain PoolDrain::blankDrain() const {
  const PoolWithMachines* kept = pools_.inventory().find(retirement_.keptId);
  return {.mayGrow = kept != nullptr && pools_.request().spec.maxSize.value_or(0) > kept->pool.size,
          .lastBatch = retirement_.lastBatch,
          .goingBack = retirement_.goingBack};
}

DrainUpdate PoolDrain::updater() {
  return [this](Drain& drain, bool afresh) { return update(drain, afresh); };
}

Result<> PoolDrain::emptyFirstSteps() {
  pools_.progress.podsBeganToMove = true;
  return snp::emptyFirstSteps(pools_.run(), blankDrain(), updater());
}

Result<> PoolDrain::cordon() {
  if (!retirement_.goingBack) pools_.progress.podsBeganToMove = true;
  drainer_.noteProgress();
  return drainer_.cordon();
}

Result<> PoolDrain::update(Drain& drain, bool afresh) {
  SNP_TRY(askCloud(afresh));
  noteNewMachines();
  const Snapshot& snapshot = pools_.snapshot();
  drain.balancers = balancerPortsOf(pools_);
  for (BalancerPort& port : drain.balancers) port.isCurrent = !isBound() || pools_.balancersAreCurrent();
  drain.leaving =
      retirement_.keepsOtherPools ? Names{} : pools_.inventory().nodesOfAllBut(retirement_.keptId, snapshot);
  if (retirement_.keptId.empty()) {
    drain.arrivals = retirement_.remainingNodes();
    if (drain.arrivals.empty()) return fail(ErrorKind::blocked, "no node will remain.");
    return {};
  }
  SNP_LET(kept, pools_.ownPool(retirement_.keptId));
  drain.leaving.merge(
      nodesOf(snapshot, onlyWithIds(pools_.inventory().machinesOfAllBut(""), retirement_.machineIds)));
  const Names notNew = drain.goingBack ? Names{} : pools_.comparer().notOnTrial(kept, snapshot);
  drain.arrivals = nodesOf(snapshot, withoutIds(withoutIds(kept.machines, retirement_.machineIds), notNew));
  return {};
}

// The health of a bound balancer's members changes as pods move.
bool PoolDrain::isBound() const {
  return std::ranges::count(pools_.balancers(), retirement_.keptId, &BalancerTarget::poolId) > 0;
}

Result<> PoolDrain::askCloud(bool afresh) {
  if (afresh) SNP_TRY(pools_.refresh());
  if (afresh || !balancersAreListed_) SNP_TRY(pools_.listBalancers());
  balancersAreListed_ = true;
  SNP_TRY(pools_.poll(isBound()));
  for (const auto& own : pools_.inventory().ownPools) {
    if (own.pool.id == retirement_.keptId) continue;
    if (const Findings locks = checkUnbound(pools_.balancers(), own.pool, ""); !locks.empty())
      return fail(ErrorKind::blocked, "{}: {}.", locks.front().subject, locks.front().cause);
  }
  return {};
}

void PoolDrain::noteNewMachines() {
  for (const auto& own : pools_.inventory().ownPools) {
    for (const Machine& machine : own.machines)
      machinesSeenAt_.try_emplace(machine.id, pools_.run().clock().now());
  }
}

Names PoolDrain::bootingMachines() const {
  const RolloutSettings& settings = pools_.run().settings();
  const Duration patience = std::min({bootPatience, settings.readyTimeout, settings.timeout / 2});
  Names booting;
  for (const auto& [id, seenAt] : machinesSeenAt_) {
    if (seenAt && pools_.run().clock().now() - *seenAt < patience) booting.insert(id);
  }
  return booting;
}

Result<> retire(PoolRun& pools, Retirement retirement) {
  SNP_TRY(pools.loadPods());
  const bool inSteps = retirement.inSteps;
  PoolDrain drain(pools, std::move(retirement));
  if (inSteps) SNP_TRY(drain.emptyFirstSteps());
  SNP_TRY(drain.cordon());
  SNP_TRY(drain.movePods());
  SNP_TRY(drain.verify());
  return drain.removeMachines();
}

}  // namespace snp
