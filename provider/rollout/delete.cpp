#include <algorithm>

#include "base/text.h"
#include "plan/arrivals.h"
#include "plan/rivals.h"
#include "rollout/checks.h"
#include "rollout/draining.h"
#include "rollout/strategies.h"

namespace snp {
namespace {

// An engine deletes independent pools at once, but their marks do not land at the same moment.
constexpr Duration marksPatience = 3s;
constexpr Duration refusalPatience = 15s;
constexpr const char* unbindHint = "Delete the Service or the balancer first, or bind it to another pool.";
constexpr const char* forceHint = "To delete it regardless, set SAFENODEPOOL_FORCE_DELETE=1.";

class Removal {
 public:
  Removal(const Site& site, PoolRun& pools, bool replacement)
      : site_(site), pools_(pools), run_(pools.run()), rivals_(run_.lineage()), replacement_(replacement) {}

  Result<> remove() {
    SNP_TRY(pools_.loadPods());
    for (const auto& roster : std::vector(pools_.survey().rosters)) {
      if (roster.pool.marks.stage != Stage::finished || roster.pool.state == PoolState::deleting ||
          roster.pool.state == PoolState::failed) {
        continue;
      }
      SNP_TRY(pools_.setStage(roster.pool.id, Stage::changing));
      untouched_.push_back(roster.pool.id);
    }
    if (auto emptied = empty(); !emptied) {
      giveBack();
      return emptied;
    }
    const Names nodes = leaving();
    for (const auto& roster : std::vector(pools_.survey().rosters)) {
      run_.phase("Deleting pool " + roster.pool.name);
      SNP_TRY(run_.mayGoOn());
      SNP_TRY(site_.cloud.deletePool(roster.pool));
    }
    // The pools are gone, so nothing that fails from here on may keep the resource in the state.
    std::ignore = run_.releasePods().and_then([&] { return pools_.awaitGone(nodes); });
    std::ignore = run_.forget();
    return {};
  }

 private:
  Names leaving() const {
    Names nodes;
    for (const auto& roster : pools_.survey().rosters) nodes.merge(roster.allNodes(run_.snapshot()));
    return nodes;
  }

  Names remaining() {
    rivals_.observe(run_.snapshot(), run_.clock().now(), run_.clock().wallNow());
    Names closed = leaving();
    closed.insert(rivals_.nodes().begin(), rivals_.nodes().end());
    return workersAmong(run_.snapshot(), closed);
  }

  // A rival that replaces its pool has marked its old nodes before its new ones exist.
  bool rivalBringsNodes() const {
    return std::ranges::any_of(pools_.survey().allPools, [&](const Pool& pool) {
      const Stage stage = pool.marks.stage;
      return rivals_.includes(pool.marks.lineage) &&
             (stage == Stage::incoming || stage == Stage::creating || pool.isRolling());
    });
  }

  bool hasSuccessor() const {
    return std::ranges::any_of(pools_.survey().allPools, [&](const Pool& pool) {
      return pool.marks.owner == pools_.request().owner && pool.marks.lineage != run_.lineage() &&
             pool.marks.stage == Stage::finished && pool.state != PoolState::deleting;
    });
  }

  bool hasWorkloads() const {
    const Names nodes = leaving();
    return std::ranges::any_of(groupWorkloads(run_.snapshot()), [&](const auto& entry) {
      return !entry.second.staysOnNode && std::ranges::any_of(entry.second.pods, [&](const Pod* pod) {
        return nodes.contains(pod->node);
      });
    });
  }

  Result<> pauseWhileWorkersRemain(Duration duration) {
    const Instant end = run_.clock().now() + duration;
    while (!remaining().empty() && run_.clock().now() < end) SNP_TRY(run_.observe(100ms));
    return {};
  }

  Result<> empty() {
    SNP_TRY(run_.mark(leaving(), [](const Node&, NodeMarks& marks) { marks.leaving = true; }));
    if (hasWorkloads()) {
      SNP_TRY(pauseWhileWorkersRemain(marksPatience));
      SNP_TRY(awaitRemainingNodes());
      if (!remaining().empty()) SNP_TRY(check());
    }
    if (!remaining().empty()) {
      untouched_.clear();
      run_.phase("Moving pods to the nodes that remain");
      const auto moved =
          emptyNodes(run_, {}, [&](Drain& drain, bool certain) { return updateDrain(drain, certain); });
      if (moved || !remaining().empty()) return moved;
    }
    SNP_TRY(pools_.refresh());
    if ((replacement_ || hasSuccessor() || rivalBringsNodes()) && hasWorkloads()) {
      return fail(
          ErrorKind::blocked,
          "its nodes are the last that can run the cluster's workloads, and this is the first half "
          "of a replacement. "
          "Let the new pool be made first (no deleteBeforeReplace; in Terraform, "
          "create_before_destroy), or change "
          "triggers to have it replaced safely. If its successor failed, mend that and apply again. {}",
          forceHint);
    }
    untouched_.clear();
    run_.phase("Stopping the pods, since no node will remain");
    return stopPodsOn(run_, leaving());
  }

  // Only a young node is waited for: what an older one lacks is not going to come.
  Result<> awaitRemainingNodes() {
    const WallTime youngSince = run_.clock().wallNow() - run_.settings().readyTimeout;
    SNP_TRY(pools_.refresh());
    return run_.await([&]() -> Result<std::optional<Wait>> {
      Names young = remaining();
      Wait wait{"another pool's rollout to bring its new nodes", forceHint, 0s, run_.settings().readyTimeout};
      if (young.empty() && rivalBringsNodes()) return wait;
      std::erase_if(young, [&](const std::string& name) {
        return run_.snapshot().nodes.at(name).createdAt < youngSince;
      });
      std::vector<Taint> declared;
      for (const auto& pool : pools_.survey().allPools) {
        declared.insert(declared.end(), pool.machines.taints.begin(), pool.machines.taints.end());
      }
      const auto unfit = whyNotFitForPods(run_.snapshot(), young, declared);
      if (!unfit) return std::nullopt;
      wait.text = *unfit;
      return wait;
    });
  }

  Result<> check() {
    const PreflightInput input{run_.lineage(), leaving(), rivals_.nodes()};
    SNP_LET(preflight, checkMoves(site_.context, run_.cluster(), run_.settings(), input));
    if (blocks(preflight.findings)) SNP_TRY(pauseWhileWorkersRemain(hasSuccessor() ? 0s : refusalPatience));
    if (remaining().empty()) return {};
    if (!blocks(preflight.findings)) return heed(preflight.findings, "", site_.context.reporter);
    const Findings blockers = withSeverity(preflight.findings, Severity::blocker);
    return fail(ErrorKind::blocked,
                "its pods cannot move to the nodes that remain. Nothing was changed.\n{}\n{}",
                describe(blockers), forceHint);
  }

  Result<> updateDrain(Drain& drain, bool certain) {
    if (certain || drain.arrivals.empty()) {
      SNP_TRY(pools_.refresh());
      SNP_LET(targets, site_.cloud.balancers());
      drain.balancers = portsOf(targets, {}, run_.snapshot());
      for (const auto& roster : pools_.survey().rosters) {
        if (blocks(checkUnbound(targets, roster.pool, "")))
          return fail(ErrorKind::blocked, "a load balancer was bound to it meanwhile. {}", unbindHint);
      }
    }
    drain.leaving = leaving();
    drain.arrivals = remaining();
    if (drain.arrivals.empty()) return fail(ErrorKind::blocked, "no node will remain.");
    return {};
  }

  // The pool stays, so its nodes take pods again. Once pods have moved, the notes on how ready their
  // workloads were stay too: the next Delete must not take what this one broke for broken beforehand.
  void giveBack() {
    std::ignore = run_.releasePods();
    // A write whose reply was lost may have left a mark that the cache does not show yet.
    const bool allSeen = untouched_.empty() || run_.cluster().load(Cluster::Scope::nodes);
    if (!run_.reopen(leaving()) || !allSeen) return;
    for (const auto& poolId : untouched_) std::ignore = pools_.setStage(poolId, Stage::finished);
  }

  const Site& site_;
  PoolRun& pools_;
  Run& run_;
  Rivals rivals_;
  bool replacement_;
  std::vector<std::string> untouched_;  // pools that were finished, while no pod has been moved
};

// The cluster may be what is broken, so nothing here depends on it.
Result<> deleteByForce(const Site& site, const PoolRequest& request, const Survey& found) {
  for (const auto& roster : found.rosters) {
    site.context.reporter.status(fmt::format("Deleting pool {} with no drain.", roster.pool.name));
    SNP_TRY(site.cloud.deletePool(roster.pool));
  }
  if (const auto cluster = site.connectCluster()) {
    const std::string name = objectNameOf(request.lineage);
    const auto lease = (*cluster)->readLease(name);
    if (lease && *lease) std::ignore = (*cluster)->deleteLease(**lease);
    if (lease) std::ignore = (*cluster)->deleteDocument(name);
  }
  return {};
}

}  // namespace

Result<> removeLineage(const Site& site, PoolRun& pools, bool replacement) {
  return Removal(site, pools, replacement).remove();
}

Result<> deletePools(const Site& site, const PoolRequest& request, const DeleteOptions& options) {
  const auto allPools = site.cloud.pools();
  if (failedWith(allPools, ErrorKind::notFound)) return {};
  if (!allPools) return fail(allPools.error());
  SNP_LET(found, survey(site.cloud, request, *allPools));
  const std::string action = fmt::format(R"(delete pool "{}")", request.spec.name);
  if (!found.rosters.empty()) {
    SNP_LET(targets, site.cloud.balancers());
    for (const auto& roster : found.rosters)
      SNP_TRY(heed(checkUnbound(targets, roster.pool, unbindHint), action, site.context.reporter));
  }
  if (options.force || found.rosters.empty()) return deleteByForce(site, request, found);

  const auto cluster = connectTo(site);
  if (!cluster) {
    return fail(cluster.error().kind,
                "Cannot {}, since its nodes cannot be drained: {}. Nothing was changed. {}", action,
                cluster.error().message, forceHint);
  }
  for (const auto& roster : found.rosters) {
    SNP_TRY(heed(checkSameCluster(site, roster, (*cluster)->snapshot()), action, site.context.reporter));
  }
  SNP_LET(pools, PoolRun::begin(site, **cluster, request, "Deleting the pool.", Cluster::Scope::everything));
  if (auto removed = removeLineage(site, pools, options.replacement); !removed)
    return fail(pools.stop(removed.error(), action));
  return {};
}

}  // namespace snp
