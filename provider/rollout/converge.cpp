#include "rollout/converge.h"

#include <algorithm>
#include <optional>

#include "rollout/blue_green.h"
#include "rollout/change/ending.h"
#include "rollout/change/next.h"
#include "rollout/preflight.h"
#include "rollout/rolling.h"
#include "rollout/rolling_across_pools.h"
#include "rollout/steps/pool_drain.h"
#include "rollout/steps/steps.h"
#include "rollout/steps/stop.h"

namespace snp {
namespace {

// The pool that was serving, as the run found it.
std::optional<Pool> servingPool(const Inventory& inventory) {
  const PoolWithMachines* first = inventory.ownPools.empty() ? nullptr : &inventory.ownPools.front();
  return first != nullptr && first->canStay() ? std::optional(first->pool) : std::nullopt;
}

// Leaves the lineage one pool, and returns its id.
Result<std::string> settleOnOnePool(PoolRun& pools, const Proposal& proposal) {
  const bool rolls = proposal.preview.change == ChangeKind::rolling;
  if (proposal.keptId.empty())
    return rolls ? rollIntoNewPool(pools, "", proposal.size) : replaceBlueGreen(pools, "", proposal.size);
  SNP_LET(kept, pools.ownPool(proposal.keptId));
  const Stage stage = kept.pool.marks.stage;
  if (stage != Stage::incoming && stage != Stage::creating) {
    SNP_TRY(goBackToPool(pools, proposal.keptId, proposal.size));
    return proposal.keptId;
  }
  if (isRollingAcrossPools(pools)) return rollIntoNewPool(pools, proposal.keptId, proposal.size);
  if (!rolls) return replaceBlueGreen(pools, proposal.keptId, proposal.size);
  // An earlier run's new pool is kept and rolled, since a balancer has been bound to it or the old one is
  // gone.
  SNP_TRY(markOldPools(pools, proposal.keptId));
  if (pools.inventory().ownPools.size() > 1) {
    pools.run().phase("Moving pods to pool " + kept.pool.name);
    SNP_TRY(retire(pools, {.keptId = proposal.keptId}));
  }
  return proposal.keptId;
}

std::string describeSuccess(Run& run, ChangeKind change, bool poolWasReplaced) {
  const WallTime now = run.clock().wallNow();
  const char* what = change == ChangeKind::rolling  ? "Replaced the nodes by rolling"
                     : poolWasReplaced              ? "Replaced the pool blue-green"
                     : change == ChangeKind::create ? "Created the pool"
                                                    : "Changed the pool in place";
  return fmt::format("{} in {}, at {}.", what,
                     formatDuration(now - (run.journal().hasChange() ? run.journal().log().startedAt
                                                                     : run.journal().startedAt())),
                     formatTime(now));
}

bool canGoBack(const PoolRun& pools, const Proposal& proposal, const Pool& before) {
  const PoolWithMachines* old = pools.inventory().find(before.id);
  if (old == nullptr || !old->canStay()) return false;
  if (pools.progress.poolsRemovedFrom.contains(before.id) ||
      pools.progress.poolsAskedToRemove.contains(before.id))
    return false;
  // As within one pool, a rolling change goes back by itself only while every old machine is there.
  const bool hasLostMachines = isRollingAcrossPools(pools) && old->pool.size < old->pool.marks.baseSize;
  if (before.id != proposal.keptId) return before.marks.stage != Stage::creating && !hasLostMachines;
  return proposal.preview.change == ChangeKind::rolling && old->pool.marks.stage == Stage::canary;
}

// On a resumed run the pool already has the new template, so the old one comes from the state.
Pool withOldTemplate(const Pool& before, const PoolRequest& request) {
  if (before.marks.stage != Stage::canary || !request.previous) return before;
  const std::optional<PoolSpec> abandoned = request.spec;
  Pool pool = SpecComparer(*request.previous, abandoned).conformed(before);
  pool.size = request.previous->sizeFrom(before.marks.baseSize.value_or(before.size));
  return pool;
}

class PoolRollout final : public Rollout {
 public:
  PoolRollout(PoolRun& pools, const Proposal& proposal)
      : pools_(pools), proposal_(proposal), before_(servingPool(pools.inventory())) {}

  Result<std::string> advance() override {
    SNP_TRY(beginSteering());
    return tryToConverge(pools_, proposal_);
  }

  Result<> prepareHold(const Error& /*cause*/) override {
    SNP_TRY(pools_.releasePods());
    SNP_TRY(copyBaselinesToNewNodes(pools_.run()));
    return growDuringHold(pools_);
  }

  FailedRun standing() const override {
    return {pools_.progress.podsBeganToMove, before_ && canGoBack(pools_, proposal_, *before_)};
  }

  std::string describeRollback(const std::string& reason, const std::string& nextStep) const override {
    return fmt::format(
        "Rolled back pool \"{}\": {}\nThe old nodes are schedulable, every workload is as ready as before, "
        "and no new machine remains. {}",
        pools_.request().spec.name, reason, nextStep);
  }

  Result<> rollBack(const std::string& message) override {
    const Pool before = before_.value_or(Pool{});
    const PoolRequest& request = pools_.request();
    const int size = pools_.inventory().sizeFor(request.previous.value_or(request.spec));
    SNP_TRY(before.id == proposal_.keptId ? backOutOfRolling(pools_, withOldTemplate(before, request))
                                          : goBackToPool(pools_, before.id, size));
    return finish(pools_, before.id, Ending::rolledBack, message);
  }

  Error stop(const Error& cause, bool inRollback) override {
    const std::string rollback = fmt::format(R"(roll back pool "{}")", pools_.request().spec.name);
    Error stopped = snp::stop(pools_, cause, inRollback ? rollback : proposal_.action);
    const Change& change = pools_.run().journal().change();
    if (inRollback) {
      stopped.message += " To finish the rollback, put the old config back or run `safenodepool undo`.";
    } else if (!pools_.run().hasLostLease()) {
      stopped.message +=
          fmt::format(" {} again to resume; to undo, put the old config back or run `safenodepool undo`.",
                      change.paused || change.aborted ? "Run `safenodepool promote` and apply" : "Apply");
    }
    return stopped;
  }

 private:
  Result<> beginSteering() {
    if (proposal_.next == Next::goBack) {
      pools_.run().steering().turnBack();
      return {};
    }
    if (!proposal_.movesPods && !proposal_.addsMachines) return {};
    SteeredChange change{targetOf(pools_.request().spec), proposal_.movesPods,
                         pools_.inventory().unfinished()};
    if (hasLostItsHold()) {
      pools_.run().context().reporter.warn(
          "The rollout was held, and its record in kube-system is gone. Since someone may have paused it, it "
          "stays held.");
      change.implies = Request::pause;
    }
    return pools_.steer(change);
  }

  // With `rollout.hold` it stops before the removal anyway.
  bool hasLostItsHold() const {
    const PoolRequest& request = pools_.request();
    const Record& record = pools_.run().journal().record();
    const auto hasEndedChange = [](const RunEntry& run) { return run.endedAt && run.outcome != "Stopped"; };
    return request.wasHeld && request.settings.hold == Hold::never && !record.change &&
           std::ranges::none_of(record.history, hasEndedChange);
  }

  PoolRun& pools_;
  const Proposal& proposal_;
  std::optional<Pool> before_;
};

}  // namespace

Result<std::string> tryToConverge(PoolRun& pools, const Proposal& proposal) {
  const std::optional<Pool> before = servingPool(pools.inventory());
  std::string keptId = proposal.keptId;
  const ChangeKind change = isRollingAcrossPools(pools) ? ChangeKind::rolling : proposal.preview.change;
  if (proposal.preview.nodesChange || proposal.movesPods) {
    SNP_LET(onlyPool, settleOnOnePool(pools, proposal));
    keptId = onlyPool;
    SNP_TRY(rollMachines(pools, keptId, proposal.size));
  }
  // An earlier run may have deleted the pool that the state knows, or asked to.
  const std::string& knownId = pools.request().poolId;
  const bool poolWasReplaced = (before && before->id != keptId) || (!knownId.empty() && knownId != keptId);
  std::string sentence = describeSuccess(pools.run(), change, poolWasReplaced);
  SNP_TRY(finish(pools, keptId, Ending::finished, sentence));
  return sentence;
}

Result<std::string> converge(PoolRun& pools, const Proposal& proposal) {
  PoolRollout rollout(pools, proposal);
  return runToItsEnd(pools.run(), rollout);
}

}  // namespace snp
