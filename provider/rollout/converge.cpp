#include <algorithm>

#include "base/text.h"
#include "rollout/checks.h"
#include "rollout/strategies.h"

namespace snp {
namespace {

Names nodesOfOthers(const PoolRun& pools, const std::string& keptId) {
  Names nodes;
  for (const auto& own : pools.inventory().ownPools) {
    if (own.pool.id != keptId) nodes.merge(own.allNodes(pools.snapshot()));
  }
  return nodes;
}

// The cloud's label comes first, so that the next Diff finds whatever is written to nodes after it.
Result<> markAsLeaving(PoolRun& pools, const std::string& keptId) {
  for (const auto& own : std::vector(pools.inventory().ownPools)) {
    const Pool& pool = own.pool;
    const bool unmarked = pool.marks.stage == Stage::finished;
    if (pool.state == PoolState::deleting || pool.state == PoolState::failed || !unmarked) continue;
    SNP_TRY(pools.setStage(pool.id, Stage::changing));
  }
  if (const PoolWithMachines* kept = pools.inventory().find(keptId);
      kept != nullptr && pools.inventory().ownPools.size() > 1) {
    SNP_TRY(pools.run().reopen(kept->nodes(pools.snapshot())));
  }
  return pools.run().mark(nodesOfOthers(pools, keptId),
                          [](const Node&, NodeMarks& marks) { marks.leaving = true; });
}

class Convergence {
 public:
  Convergence(PoolRun& pools, const Proposal& proposal)
      : pools_(pools), proposal_(proposal), request_(pools.request()), keptId_(proposal.keptId) {
    const auto& ownPools = pools.inventory().ownPools;
    if (!ownPools.empty() && ownPools.front().pool.state != PoolState::deleting)
      before_ = ownPools.front().pool;
  }

  Result<std::string> attempt() {
    SNP_TRY(advance());
    std::string sentence = describe();
    SNP_TRY(pools_.finish(keptId_, true, Ending::finished, sentence));
    return sentence;
  }

  Result<std::string> run() {
    auto done = attempt();
    if (done) return done;
    const Error cause = done.error();
    const bool badMachines =
        cause.kind == ErrorKind::unhealthy || (cause.kind == ErrorKind::failed && !moving_);
    if (badMachines && !request_.settings.pauseOnFailure && canRollBack()) return fail(rollBack(cause));
    Error stopped = pools_.stop(cause, proposal_.action);
    stopped.message += " Apply again to resume; to undo, put the old config back or run `safenodepool undo`.";
    return fail(stopped);
  }

 private:
  Result<> advance() {
    const bool nodesChange = proposal_.preview.nodesChange || proposal_.movesPods;
    if (nodesChange) SNP_TRY(markAsLeaving(pools_, keptId_));
    if (keptId_.empty()) {
      SNP_LET(created, pools_.createPool(proposal_.size, before_ ? Stage::incoming : Stage::creating));
      keptId_ = created;
    }
    if (!nodesChange) return {};
    SNP_LET(kept, pools_.ownPool(keptId_));
    const Stage stage = kept.pool.marks.stage;
    const bool fresh = stage == Stage::incoming || stage == Stage::creating;
    if (fresh && proposal_.preview.change != Change::rolling) SNP_TRY(awaitNewPool());
    if (pools_.inventory().ownPools.size() > 1) {
      moving_ = true;
      SNP_TRY(switchTo(pools_, keptId_, !fresh));
    }
    return rollMachines(pools_, keptId_, proposal_.size);
  }

  Result<> awaitNewPool() {
    SNP_TRY(pools_.grow(keptId_, proposal_.size));
    // Where no node is Ready yet, the CNI may be waiting for this very resource.
    const bool fit = std::ranges::any_of(nodesOfOthers(pools_, keptId_), [&](const std::string& name) {
      return pools_.snapshot().nodes.at(name).ready;
    });
    pools_.run().phase(fit ? "Waiting for the new nodes and their DaemonSet pods" : "Starting the nodes");
    return pools_.awaitMachines(keptId_, proposal_.size, {}, fit);
  }

  bool canRollBack() const {
    const PoolWithMachines* old = before_ ? pools_.inventory().find(before_->id) : nullptr;
    if (old == nullptr || old->pool.state == PoolState::deleting) return false;
    if (before_->id == keptId_)
      return old->pool.marks.stage == Stage::canary && proposal_.preview.change == Change::rolling;
    return before_->marks.stage != Stage::creating;
  }

  // On a resumed run the pool already has the new template, so the old one comes from the state.
  Pool templateBefore() const {
    if (before_->marks.stage != Stage::canary || !request_.previous) return *before_;
    const std::optional<PoolSpec> abandoned = request_.spec;
    Pool pool = SpecComparer(*request_.previous, abandoned).conformed(*before_);
    pool.size = request_.previous->sizeFrom(before_->marks.baseSize.value_or(before_->size));
    return pool;
  }

  Error rollBack(const Error& cause) {
    const bool rolling = before_->id == keptId_;
    const std::string reason = sentenceOf(cause);
    pools_.run().phase("Rolling back, since " +
                       reason.substr(0, reason.find(". ")).substr(0, reason.size() - 1));
    const std::string message = fmt::format(R"(Rolled back pool "{}": {})"
                                            "\nThe old nodes are schedulable, every workload is as ready as "
                                            "before, and no new machine remains. Mend the cause, "
                                            "then apply again.",
                                            request_.spec.name, reason);
    auto undone = rolling ? backOutOfRolling(pools_, templateBefore())
                          : markAsLeaving(pools_, before_->id).and_then([&] {
                              return switchTo(pools_, before_->id, true);
                            });
    if (undone) undone = pools_.finish(before_->id, false, Ending::rolledBack, message);
    if (undone) return {ErrorKind::unhealthy, message};
    Error stopped = pools_.stop(undone.error(), fmt::format(R"(roll back pool "{}")", request_.spec.name));
    stopped.message += fmt::format(
        " To finish the rollback, put the old config back or run `safenodepool undo`.\nThe rollback began "
        "because {}",
        reason);
    return stopped;
  }

  std::string describe() const {
    const WallTime now = pools_.run().clock().wallNow();
    const bool replaced = before_ && before_->id != keptId_;
    const Change change = proposal_.preview.change;
    const char* what = replaced                    ? "Replaced the pool blue-green"
                       : change == Change::rolling ? "Replaced the nodes by rolling"
                       : change == Change::create  ? "Created the pool"
                                                   : "Changed the pool in place";
    return fmt::format("{} in {}, at {}.", what, formatDuration(now - pools_.run().journal().startedAt()),
                       formatTime(now));
  }

  PoolRun& pools_;
  const Proposal& proposal_;
  const PoolRequest& request_;
  std::string keptId_;
  std::optional<Pool> before_;  // the pool that was serving, as this run found it
  bool moving_ = false;
};

}  // namespace

Result<std::string> converge(PoolRun& pools, const Proposal& proposal) {
  return Convergence(pools, proposal).run();
}

Result<std::string> tryToConverge(PoolRun& pools, const Proposal& proposal) {
  return Convergence(pools, proposal).attempt();
}

Result<> undo(PoolRun& pools) {
  const PoolRequest& request = pools.request();
  const PoolWithMachines* old = pools.inventory().find(request.poolId);
  if (old == nullptr || old->pool.state == PoolState::deleting) {
    return fail(ErrorKind::blocked,
                "there is no old pool to go back to. Apply again to finish, or destroy the resource.");
  }
  const Pool present = old->pool;
  SNP_TRY(markAsLeaving(pools, present.id));
  if (pools.inventory().ownPools.size() > 1) SNP_TRY(switchTo(pools, present.id, true));
  if (present.isRolling()) {
    SNP_LET(own, pools.ownPool(present.id));
    SNP_TRY(noteOrigins(pools, present.id));
    Pool before = pools.comparer().conformed(own.pool);
    before.size = request.spec.sizeFrom(present.marks.baseSize.value_or(present.size));
    SNP_TRY(backOutOfRolling(pools, before));
    SNP_LET(after, pools.ownPool(present.id));
    if (const auto mixed = pools.comparer().outdated(after, pools.snapshot()); !mixed.empty()) {
      return fail(ErrorKind::blocked,
                  "every node is open again, but {} had already replaced old ones. Apply either config to "
                  "make all alike.",
                  counted(std::ssize(mixed), "new machine"));
    }
  }
  return pools.finish(present.id, false, Ending::rolledBack, "Undone by `safenodepool undo`.");
}

Result<> switchTo(PoolRun& pools, const std::string& keptId, bool goingBack) {
  SNP_LET(kept, pools.ownPool(keptId));
  if (goingBack) {
    SNP_TRY(pools.run().reopen(kept.nodes(pools.snapshot())));
    SNP_TRY(pools.awaitReturn(kept.nodes(pools.snapshot())));
  }
  pools.run().phase(fmt::format("Moving pods {}to pool {}", goingBack ? "back " : "", kept.pool.name));
  return pools.retire(keptId, {}, {.goingBack = goingBack});
}

}  // namespace snp
