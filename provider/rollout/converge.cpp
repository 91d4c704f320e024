#include "rollout/converge.h"

#include <optional>

#include "rollout/blue_green.h"
#include "rollout/preflight.h"
#include "rollout/rolling.h"
#include "rollout/steering/held.h"
#include "rollout/steps/failure_policy.h"
#include "rollout/steps/pool_drain.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

// The pool that was serving, as the run found it.
std::optional<Pool> servingPool(const Inventory& inventory) {
  if (inventory.ownPools.empty() || inventory.ownPools.front().isBeingDeleted()) return std::nullopt;
  return inventory.ownPools.front().pool;
}

// Leaves the lineage one pool, and returns its id.
Result<std::string> settleOnOnePool(PoolRun& pools, const Proposal& proposal) {
  if (proposal.keptId.empty()) return replaceBlueGreen(pools, "", proposal.size);
  SNP_LET(kept, pools.ownPool(proposal.keptId));
  const Stage stage = kept.pool.marks.stage;
  if (stage != Stage::incoming && stage != Stage::creating) {
    SNP_TRY(goBackToPool(pools, proposal.keptId));
    return proposal.keptId;
  }
  if (proposal.preview.change != Change::rolling)
    return replaceBlueGreen(pools, proposal.keptId, proposal.size);
  // An earlier run's new pool is kept and rolled, since a balancer has been bound to it or the old one is
  // gone.
  SNP_TRY(markOldPools(pools, proposal.keptId));
  if (pools.inventory().ownPools.size() > 1) {
    pools.run().phase("Moving pods to pool " + kept.pool.name);
    SNP_TRY(retire(pools, {.keptId = proposal.keptId}));
  }
  return proposal.keptId;
}

std::string describeSuccess(Run& run, Change change, bool poolWasReplaced) {
  const WallTime now = run.clock().wallNow();
  const char* what = poolWasReplaced             ? "Replaced the pool blue-green"
                     : change == Change::rolling ? "Replaced the nodes by rolling"
                     : change == Change::create  ? "Created the pool"
                                                 : "Changed the pool in place";
  return fmt::format("{} in {}, at {}.", what, formatDuration(now - run.journal().startedAt()),
                     formatTime(now));
}

bool canGoBack(const PoolRun& pools, const Proposal& proposal, const Pool& before) {
  const PoolWithMachines* old = pools.inventory().find(before.id);
  if (old == nullptr || old->isBeingDeleted()) return false;
  if (pools.progress.poolsRemovedFrom.contains(before.id) ||
      pools.progress.poolsAskedToRemove.contains(before.id))
    return false;
  if (before.id != proposal.keptId) return before.marks.stage != Stage::creating;
  return proposal.preview.change == Change::rolling && old->pool.marks.stage == Stage::canary;
}

// On a resumed run the pool already has the new template, so the old one comes from the state.
Pool withOldTemplate(const Pool& before, const PoolRequest& request) {
  if (before.marks.stage != Stage::canary || !request.previous) return before;
  const std::optional<PoolSpec> abandoned = request.spec;
  Pool pool = SpecComparer(*request.previous, abandoned).conformed(before);
  pool.size = request.previous->sizeFrom(before.marks.baseSize.value_or(before.size));
  return pool;
}

Error rollBack(PoolRun& pools, const Proposal& proposal, const Pool& before, const Error& cause) {
  const std::string& name = pools.request().spec.name;
  const std::string reason = sentenceOf(cause);
  const std::string firstSentence = reason.substr(0, std::min(reason.find(". "), reason.size() - 1));
  pools.run().steering().turnBack();
  pools.run().phase("Rolling back, since " + firstSentence);
  const std::string message = fmt::format(
      "Rolled back pool \"{}\": {}\nThe old nodes are schedulable, every workload is as ready as before, and "
      "no "
      "new machine remains. {}",
      name, reason,
      cause.kind == ErrorKind::aborted ? "Put the old config back, or apply again to start over."
                                       : "Fix the cause, then apply again.");
  auto undone = catching([&] {
    return before.id == proposal.keptId ? backOutOfRolling(pools, withOldTemplate(before, pools.request()))
                                        : goBackToPool(pools, before.id);
  });
  if (undone) undone = finish(pools, before.id, Ending::rolledBack, message);
  if (undone) return {ErrorKind::unhealthy, message};
  Error stopped = stop(pools, undone.error(), fmt::format(R"(roll back pool "{}")", name));
  stopped.message += fmt::format(
      " To finish the rollback, put the old config back or run `safenodepool undo`.\nThe rollback began "
      "because {}",
      reason);
  return stopped;
}

Result<> beginSteering(PoolRun& pools, const Proposal& proposal) {
  Run& run = pools.run();
  if (goesBack(proposal, run.journal().record(), pools.request(), pools.inventory())) {
    run.steering().turnBack();
    return {};
  }
  if (!proposal.movesPods && !proposal.addsMachines) return {};
  return run.steer({changeIdOf(pools.request().spec), proposal.movesPods, pools.inventory().unfinished()});
}

Result<std::string> hold(PoolRun& pools, const Proposal& proposal, const Error& cause) {
  SNP_TRY(pools.releasePods());
  int machines = 0;
  for (const auto& own : pools.inventory().ownPools) machines += static_cast<int>(own.machines.size());
  SNP_LET(message, pools.run().steering().hold(cause, std::max(0, machines - proposal.size)));
  pools.run().context().reporter.info(message);
  return std::move(message);
}

Error afterFailure(PoolRun& pools, const Proposal& proposal, const std::optional<Pool>& before,
                   const Error& cause) {
  pools.run().steering().end();
  const FailedRun failed{pools.progress.podsBeganToMove, before && canGoBack(pools, proposal, *before)};
  if (responseTo(cause, failed, pools.request().settings) == AfterFailure::rollBack)
    return rollBack(pools, proposal, *before, cause);
  Error stopped = stop(pools, cause, proposal.action);
  if (!pools.run().hasLostLease())
    stopped.message += " Apply again to resume; to undo, put the old config back or run `safenodepool undo`.";
  return stopped;
}

}  // namespace

bool goesBack(const Proposal& proposal, const Record& record, const PoolRequest& request,
              const Inventory& inventory) {
  return proposal.goesBack || isReturn(record, request, inventory.unfinished());
}

Result<std::string> tryToConverge(PoolRun& pools, const Proposal& proposal) {
  const std::optional<Pool> before = servingPool(pools.inventory());
  std::string keptId = proposal.keptId;
  if (proposal.preview.nodesChange || proposal.movesPods) {
    SNP_LET(onlyPool, settleOnOnePool(pools, proposal));
    keptId = onlyPool;
    SNP_TRY(rollMachines(pools, keptId, proposal.size));
  }
  std::string sentence =
      describeSuccess(pools.run(), proposal.preview.change, before && before->id != keptId);
  SNP_TRY(finish(pools, keptId, Ending::finished, sentence));
  return sentence;
}

Result<std::string> converge(PoolRun& pools, const Proposal& proposal) {
  const std::optional<Pool> before = servingPool(pools.inventory());
  auto done = catching([&] {
    return beginSteering(pools, proposal).and_then([&] { return tryToConverge(pools, proposal); });
  });
  if (failedWith(done, ErrorKind::held)) done = hold(pools, proposal, done.error());
  if (!done) done = fail(afterFailure(pools, proposal, before, done.error()));
  if (!pools.run().hasLostLease()) pools.run().steering().notifyOfEnd(done ? *done : done.error().message);
  return done;
}

}  // namespace snp
