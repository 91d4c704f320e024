#include "rollout/delete.h"

#include <algorithm>

#include "model/offers.h"
#include "plan/pools/node_readiness.h"
#include "plan/removal/last_nodes.h"
#include "plan/removal/local_data.h"
#include "rollout/preflight.h"
#include "rollout/steps/force_delete.h"
#include "rollout/steps/pool_drain.h"
#include "rollout/steps/remove_last_nodes.h"
#include "rollout/steps/steps.h"
#include "rollout/steps/stop.h"

namespace snp {
namespace {

// An engine changes independent pools at once, but their Leases and marks do not land at the same moment.
constexpr Duration marksPatience = 3s;
constexpr Duration refusalPatience = 15s;
constexpr Duration lastWorkloadsPatience = 5s;
constexpr const char* unbindHint = "Delete the Service or the balancer first, or bind it to another pool.";

std::string destroyCommand(const Reporter& reporter, const char* variable) {
  if (reporter.frontEnd() != FrontEnd::terraform) return fmt::format("`{}=1 pulumi destroy`", variable);
  return fmt::format("`{}=1 terraform destroy`, or the same with tofu", variable);
}

class Deletion {
 public:
  Deletion(PoolRun& pools, const DeleteOptions& options)
      : pools_(pools),
        run_(pools.run()),
        others_(run_.lineage()),
        options_(options),
        lastNodesRemoval_(pools) {}

  Result<> run() {
    SNP_TRY(pools_.loadPods());
    SNP_LET(doubts, checkCanSeeNodes(pools_.clients(), pools_.inventory(), run_.snapshot()));
    if (!doubts.empty())
      return fail(ErrorKind::blocked, "it is not known to be empty.\n{}\n{}", describe(doubts), forceHint());
    SNP_TRY(checkData());
    // A delete goes forward, and runs its hooks, though the last run may have been going back.
    run_.journal().change().state = ChangeState::moving;
    if (hasSuccessor())
      SNP_TRY(pools_.steer({.target = {"successor"}, .movesPods = true, .notifies = false}));
    SNP_TRY(markPools());
    const Names nodes = ownNodes();
    if (auto removed = catching([&] { return removePools(); }); !removed) {
      run_.steering().end();
      if (pools_.progress.poolsAskedToRemove.empty()) giveBack();
      return removed;
    }
    run_.steering().end();
    // The pools are gone, so nothing that fails from here on may keep the resource in the state.
    std::ignore = pools_.releasePods().and_then([&] { return waitUntilGone(run_, nodes); });
    std::ignore = run_.forget();
    return {};
  }

 private:
  const Reporter& reporter() const { return run_.context().reporter; }
  std::string forceHint() const { return howToForceDelete(reporter()); }
  Names ownNodes() const { return pools_.inventory().nodesOfAllBut("", run_.snapshot()); }
  bool hasWorkloads() const { return runWorkloads(run_.snapshot(), ownNodes()); }

  Names remainingNodes() {
    others_.observe(run_.snapshot(), run_.clock().now(), run_.clock().wallNow());
    return remainingWorkers(run_.snapshot(), pools_.inventory(), others_);
  }

  bool hasSuccessor() const {
    return std::ranges::any_of(pools_.inventory().allPools, [&](const Pool& pool) {
      return pool.marks.owner == pools_.request().owner && pool.marks.lineage != run_.lineage() &&
             pool.marks.stage == Stage::finished && pool.state != PoolState::deleting;
    });
  }

  // A delete gets the settings of the last apply.
  std::string describeWithOverrides(const Findings& findings) const {
    return describeBlockers(findings, reporter().frontEnd()) +
           (offersOf(findings).empty()
                ? ""
                : "\nApply that while the pool is still in the program, and then delete it.");
  }

  // The clearance would refuse too, but only after the pods have been stopped.
  Result<> checkData() {
    const Findings losses = checkLocalData(run_.snapshot(), run_.settings(),
                                           {.leaving = ownNodes(), .lastNodes = remainingNodes().empty()});
    if (losses.empty()) return {};
    return fail(ErrorKind::blocked, "its nodes hold data that exists nowhere else.\n{}\n{}",
                describeWithOverrides(losses), forceHint());
  }

  // Tells other pools' runs that nothing will take these pools' place.
  Result<> markPools() {
    for (const auto& own : std::vector(pools_.inventory().ownPools)) {
      if (own.isBeingDeleted() || own.pool.state == PoolState::failed) continue;
      Pool wanted = own.pool;
      wanted.marks.deleting = true;
      if (wanted.marks.stage == Stage::finished) wanted.marks.stage = Stage::changing;
      SNP_TRY(pools_.update(wanted));
      if (own.pool.marks.stage == Stage::finished) untouched_.push_back(own.pool.id);
    }
    return {};
  }

  // Other pools come and go meanwhile, so each round asks anew whether the pods have anywhere to go.
  Result<> removePools() {
    SNP_TRY(run_.mark(ownNodes(), [](const Node&, NodeMarks& marks) { marks.leaving = true; }));
    if (workloadsRelyOn(run_.snapshot(), ownNodes()))
      SNP_TRY(run_.awaitAtMost(marksPatience, [] { return Wait{"other pools' runs to show themselves"}; }));
    while (!pools_.inventory().ownPools.empty()) {
      if (workloadsRelyOn(run_.snapshot(), ownNodes())) {
        SNP_TRY(waitForRemainingNodes());
        if (!remainingNodes().empty()) SNP_TRY(checkMoves());
      }
      if (remainingNodes().empty()) {
        SNP_TRY(tryToRemoveLastNodes());
        continue;
      }
      untouched_.clear();
      run_.phase("Moving pods to the nodes that remain");
      auto retired =
          retire(pools_, {.inSteps = hasSuccessor(), .remainingNodes = [this] { return remainingNodes(); }});
      // Cleaning up after a failure takes time, so look again.
      if (retired || !run_.observe(0s) || !remainingNodes().empty()) return retired;
    }
    return {};
  }

  Result<> waitForRemainingNodes() {
    const WallTime youngSince = run_.clock().wallNow() - run_.settings().readyTimeout;
    SNP_TRY(pools_.refresh());
    return run_.await([&]() -> Result<std::optional<Wait>> {
      SNP_TRY(pools_.refreshNowAndThen());
      Names young = remainingNodes();
      if (young.empty()) {
        auto wait = whyNodesMayCome(run_.snapshot(), pools_.inventory(), others_, run_.settings());
        if (wait) wait->wayOn += (wait->wayOn.empty() ? "" : " ") + forceHint();
        return wait;
      }
      // What an older node lacks is not going to come.
      std::erase_if(young, [&](const std::string& name) {
        return run_.snapshot().nodes.at(name).createdAt < youngSince;
      });
      std::vector<Taint> declared;
      for (const auto& pool : pools_.inventory().allPools) {
        declared.insert(declared.end(), pool.machines.taints.begin(), pool.machines.taints.end());
      }
      const auto unfit = whyNotFitForPods(run_.snapshot(), young, {run_.settings(), ownNodes(), declared});
      if (!unfit) return std::nullopt;
      return Wait{*unfit, forceHint(), 0s, run_.settings().readyTimeout};
    });
  }

  Result<> checkMoves() {
    const PreflightInput input{run_.lineage(), ownNodes(), others_.nodes()};
    SNP_LET(preflight, snp::checkMoves(run_.context(), run_.cluster(), run_.settings(), input));
    if (!blocks(preflight.findings)) return reportOrFail(preflight.findings, "", run_.context().reporter);
    // The pools that remain may be about to be deleted too, and then nothing has to fit.
    const Instant end = run_.clock().now() + (hasSuccessor() ? 0s : refusalPatience);
    while (!remainingNodes().empty() && run_.clock().now() < end) SNP_TRY(run_.observe(100ms));
    if (remainingNodes().empty()) return {};
    return fail(ErrorKind::blocked,
                "its pods cannot move to the nodes that remain. Nothing was changed.\n{}\n{}",
                describeWithOverrides(preflight.findings), forceHint());
  }

  Result<> tryToRemoveLastNodes() {
    SNP_TRY(pools_.refresh());
    const bool nodesMayCome =
        whyNodesMayCome(run_.snapshot(), pools_.inventory(), others_, run_.settings()).has_value();
    if (nodesMayCome && workloadsRelyOn(run_.snapshot(), ownNodes())) return run_.observe(100ms);
    if (hasWorkloads()) {
      if (options_.replacement || hasSuccessor()) return fail(refusalOfReplacement());
      SNP_TRY(checkData());
    }
    if (const auto refusal = whyPodsMayNotStop()) {
      // The engine may be deleting the workloads, or creating another pool, side by side with us.
      if (!refusedSince_) refusedSince_ = run_.clock().now();
      return run_.clock().now() - *refusedSince_ < lastWorkloadsPatience ? run_.observe(100ms)
                                                                         : fail(*refusal);
    }
    untouched_.clear();
    return lastNodesRemoval_.attempt(others_, options_.onDelete);
  }

  std::optional<Error> whyPodsMayNotStop() const {
    const auto finding = lastWorkloadsFinding(run_.snapshot(), ownNodes(), options_.onDelete);
    if (!finding || !finding->blocks()) return std::nullopt;
    return Error{ErrorKind::blocked,
                 fmt::format("its nodes are the cluster's last. No pod was stopped.\n{}\n{}",
                             describe({*finding}), howToStopPods(reporter()))};
  }

  Error refusalOfReplacement() const {
    return {
        ErrorKind::blocked,
        fmt::format(
            "its nodes are the last that can run the cluster's workloads, and this is the first half of a "
            "replacement. Let the new pool be made first (no deleteBeforeReplace; in Terraform, "
            "create_before_destroy), or change triggers to have it replaced safely. If its successor "
            "failed, fix that and apply again. {}",
            forceHint())};
  }

  // The pool stays, so its nodes take pods again. Once pods have moved, the notes on how ready their
  // workloads were stay too: the next Delete must not take what this one broke for broken beforehand.
  void giveBack() {
    std::ignore = pools_.releasePods();
    // A write whose reply was lost may have left a mark that the cache does not show yet.
    const bool allSeen = untouched_.empty() || run_.cluster().load(Cluster::Scope::nodes);
    if (!run_.reopen(ownNodes()) || !allSeen) return;
    for (const auto& poolId : untouched_) {
      auto own = pools_.ownPool(poolId);
      if (!own) continue;
      own->pool.marks.stage = Stage::finished;
      own->pool.marks.deleting = false;
      std::ignore = pools_.update(own->pool);
    }
  }

  PoolRun& pools_;
  Run& run_;
  OtherRollouts others_;
  DeleteOptions options_;
  LastNodesRemoval lastNodesRemoval_;
  std::optional<Instant> refusedSince_;
  std::vector<std::string> untouched_;  // pools that were finished, while no pod has been moved
};

}  // namespace

Result<> deleteOwnPools(PoolRun& pools, const DeleteOptions& options) {
  return Deletion(pools, options).run();
}

std::string howToStopPods(const Reporter& reporter) {
  return fmt::format("To stop them, run {}.", destroyCommand(reporter, "SAFENODEPOOL_STOP_PODS"));
}

std::string howToForceDelete(const Reporter& reporter) {
  return fmt::format("To delete it with whatever runs and is stored on its nodes, run {}.",
                     destroyCommand(reporter, "SAFENODEPOOL_FORCE_DELETE"));
}

Result<> deletePools(const Clients& clients, const PoolRequest& request, const DeleteOptions& options) {
  auto found = takeInventory(clients.cloud, request);
  if (failedWith(found, ErrorKind::notFound)) return {};
  if (!found) return fail(found.error());
  const std::string action = fmt::format(R"(delete pool "{}")", request.spec.name);

  const bool forced = options.onDelete == OnDelete::force;
  const bool drains = !forced && !found->ownPools.empty();
  const auto cluster = clients.connectCluster();
  Result<> loaded = cluster ? Result<>() : fail(cluster.error());
  if (loaded && (drains || mayHaveLostPools(*found))) loaded = (*cluster)->load(Cluster::Scope::nodes);
  if (loaded) {
    auto completed = withLostPools(*found, clients.cloud, **cluster, request);
    if (!completed && !forced) return fail(completed.error());
    if (completed) found = std::move(completed);
  }

  if (!found->ownPools.empty()) {
    SNP_LET(targets, clients.cloud.balancers());
    for (const auto& own : found->ownPools)
      SNP_TRY(reportOrFail(checkUnbound(targets, own.pool, unbindHint), action, clients.context.reporter));
    Names ids;
    for (const auto& own : found->ownPools) ids.insert(own.pool.id);
    SNP_LET(refusals, clients.cloud.checkDeletion(ids));
    SNP_TRY(reportOrFail(refusals, action, clients.context.reporter));
  }
  if (forced || found->ownPools.empty())
    return deleteByForce(clients, request, *found, loaded ? cluster->get() : nullptr);
  if (!loaded) {
    return fail(loaded.error().kind,
                "Cannot {}, since its nodes cannot be drained: {}. Nothing was changed. {}", action,
                loaded.error().message, howToForceDelete(clients.context.reporter));
  }
  for (const auto& own : found->ownPools) {
    SNP_TRY(reportOrFail(checkSameCluster(clients, own, (*cluster)->snapshot()), action,
                         clients.context.reporter));
  }
  // The engine would take a held delete for a finished one.
  PoolRequest unheld = request;
  unheld.settings.hold = Hold::never;
  unheld.settings.runFor.reset();
  SNP_LET(pools,
          PoolRun::begin(clients, **cluster, unheld, "Deleting the pool.", Cluster::Scope::everything));
  const auto deleted = deleteOwnPools(pools, options);
  if (!deleted) return fail(stop(pools, deleted.error(), action));
  return {};
}

}  // namespace snp
