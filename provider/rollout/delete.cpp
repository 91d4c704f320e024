#include "rollout/delete.h"

#include <algorithm>

#include "plan/pools/node_readiness.h"
#include "plan/removal/last_nodes.h"
#include "plan/removal/local_data.h"
#include "rollout/preflight.h"
#include "rollout/steps/failure_policy.h"
#include "rollout/steps/force_delete.h"
#include "rollout/steps/pool_drain.h"
#include "rollout/steps/remove_last_nodes.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

// An engine changes independent pools at once, but their Leases and marks do not land at the same moment.
constexpr Duration marksPatience = 3s;
constexpr Duration refusalPatience = 15s;
constexpr const char* unbindHint = "Delete the Service or the balancer first, or bind it to another pool.";
constexpr const char* forceHint = "To delete it regardless, set SAFENODEPOOL_FORCE_DELETE=1.";

class Deletion {
 public:
  Deletion(PoolRun& pools, LastNodes lastNodes)
      : pools_(pools),
        run_(pools.run()),
        others_(run_.lineage()),
        lastNodes_(lastNodes),
        lastNodesRemoval_(pools) {}

  Result<> run() {
    SNP_TRY(pools_.loadPods());
    SNP_TRY(checkData());
    SNP_TRY(markPools());
    const Names nodes = ownNodes();
    if (auto removed = removePools(); !removed) {
      if (pools_.progress.poolsAskedToRemove.empty()) giveBack();
      return removed;
    }
    // The pools are gone, so nothing that fails from here on may keep the resource in the state.
    std::ignore = run_.releasePods().and_then([&] { return waitUntilGone(run_, nodes); });
    std::ignore = run_.forget();
    return {};
  }

 private:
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

  // The clearance would refuse too, but only after the pods have been stopped.
  Result<> checkData() const {
    const Findings losses = checkLocalData(run_.snapshot(), run_.settings(), {ownNodes()});
    if (losses.empty()) return {};
    return fail(ErrorKind::blocked, "its nodes hold data that exists nowhere else.\n{}\n{}", describe(losses),
                forceHint);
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
    if (hasWorkloads())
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
      auto retired = retire(pools_, {.remainingNodes = [this] { return remainingNodes(); }});
      if (retired || !remainingNodes().empty()) return retired;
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
        if (wait) wait->wayOn += (wait->wayOn.empty() ? "" : " ") + std::string(forceHint);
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
      const auto unfit = whyNotFitForPods(run_.snapshot(), young, declared);
      if (!unfit) return std::nullopt;
      return Wait{*unfit, forceHint, 0s, run_.settings().readyTimeout};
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
                describe(withSeverity(preflight.findings, Severity::blocker)), forceHint);
  }

  Result<> tryToRemoveLastNodes() {
    SNP_TRY(pools_.refresh());
    const bool nodesMayCome =
        whyNodesMayCome(run_.snapshot(), pools_.inventory(), others_, run_.settings()).has_value();
    if (nodesMayCome && workloadsRelyOn(run_.snapshot(), ownNodes())) return run_.observe(100ms);
    if (hasWorkloads()) {
      if (lastNodes_ == LastNodes::keep || hasSuccessor()) return fail(refusalOfReplacement());
      SNP_TRY(checkData());
    }
    untouched_.clear();
    return lastNodesRemoval_.attempt(others_);
  }

  static Error refusalOfReplacement() {
    return {
        ErrorKind::blocked,
        fmt::format(
            "its nodes are the last that can run the cluster's workloads, and this is the first half of a "
            "replacement. Let the new pool be made first (no deleteBeforeReplace; in Terraform, "
            "create_before_destroy), or change triggers to have it replaced safely. If its successor "
            "failed, mend that and apply again. {}",
            forceHint)};
  }

  // The pool stays, so its nodes take pods again. Once pods have moved, the notes on how ready their
  // workloads were stay too: the next Delete must not take what this one broke for broken beforehand.
  void giveBack() {
    std::ignore = run_.releasePods();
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
  LastNodes lastNodes_;
  LastNodesRemoval lastNodesRemoval_;
  std::vector<std::string> untouched_;  // pools that were finished, while no pod has been moved
};

}  // namespace

Result<> deleteOwnPools(PoolRun& pools, LastNodes lastNodes) {
  return Deletion(pools, lastNodes).run();
}

Result<> deletePools(const Clients& clients, const PoolRequest& request, const DeleteOptions& options) {
  auto found = takeInventory(clients.cloud, request);
  if (failedWith(found, ErrorKind::notFound)) return {};
  if (!found) return fail(found.error());
  const std::string action = fmt::format(R"(delete pool "{}")", request.spec.name);

  const bool drains = !options.force && !found->ownPools.empty();
  const auto cluster = clients.connectCluster();
  Result<> loaded = cluster ? Result<>() : fail(cluster.error());
  if (loaded && (drains || mayHaveLostPools(*found))) loaded = (*cluster)->load(Cluster::Scope::nodes);
  if (loaded) {
    auto completed = withLostPools(*found, clients.cloud, **cluster, request);
    if (!completed && !options.force) return fail(completed.error());
    if (completed) found = std::move(completed);
  }

  if (!found->ownPools.empty()) {
    SNP_LET(targets, clients.cloud.balancers());
    for (const auto& own : found->ownPools)
      SNP_TRY(reportOrFail(checkUnbound(targets, own.pool, unbindHint), action, clients.context.reporter));
  }
  if (options.force || found->ownPools.empty())
    return deleteByForce(clients, request, *found, loaded ? cluster->get() : nullptr);
  if (!loaded) {
    return fail(loaded.error().kind,
                "Cannot {}, since its nodes cannot be drained: {}. Nothing was changed. {}", action,
                loaded.error().message, forceHint);
  }
  for (const auto& own : found->ownPools) {
    SNP_TRY(reportOrFail(checkSameCluster(clients, own, (*cluster)->snapshot()), action,
                         clients.context.reporter));
  }
  SNP_LET(pools,
          PoolRun::begin(clients, **cluster, request, "Deleting the pool.", Cluster::Scope::everything));
  const auto deleted = deleteOwnPools(pools, options.replacement ? LastNodes::keep : LastNodes::remove);
  if (!deleted) return fail(stop(pools, deleted.error(), action));
  return {};
}

}  // namespace snp
