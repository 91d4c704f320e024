#include <algorithm>

#include "base/text.h"
#include "plan/other_rollouts.h"
#include "plan/pools/node_readiness.h"
#include "rollout/checks.h"
#include "rollout/steps/drainer.h"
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
  Removal(const Clients& clients, PoolRun& pools, bool replacement)
      : clients_(clients),
        pools_(pools),
        run_(pools.run()),
        otherRollouts_(run_.lineage()),
        replacement_(replacement) {}

  Result<> remove() {
    SNP_TRY(pools_.loadPods());
    for (const auto& own : std::vector(pools_.inventory().ownPools)) {
      if (own.pool.marks.stage != Stage::finished || own.pool.state == PoolState::deleting ||
          own.pool.state == PoolState::failed) {
        continue;
      }
      SNP_TRY(pools_.setStage(own.pool.id, Stage::changing));
      untouched_.push_back(own.pool.id);
    }
    if (auto emptied = empty(); !emptied) {
      giveBack();
      return emptied;
    }
    const Names nodes = leaving();
    for (const auto& own : std::vector(pools_.inventory().ownPools)) {
      run_.phase("Deleting pool " + own.pool.name);
      SNP_TRY(run_.mayGoOn());
      SNP_TRY(clients_.cloud.deletePool(own.pool));
    }
    // The pools are gone, so nothing that fails from here on may keep the resource in the state.
    std::ignore = run_.releasePods().and_then([&] { return pools_.awaitGone(nodes); });
    std::ignore = run_.forget();
    return {};
  }

 private:
  Names leaving() const {
    Names nodes;
    for (const auto& own : pools_.inventory().ownPools) nodes.merge(own.allNodes(run_.snapshot()));
    return nodes;
  }

  Names remaining() {
    otherRollouts_.observe(run_.snapshot(), run_.clock().now(), run_.clock().wallNow());
    Names closed = leaving();
    closed.insert(otherRollouts_.nodes().begin(), otherRollouts_.nodes().end());
    return workersAmong(run_.snapshot(), closed);
  }

  // A rival that replaces its pool has marked its old nodes before its new ones exist.
  bool rivalBringsNodes() const {
    return std::ranges::any_of(pools_.inventory().allPools, [&](const Pool& pool) {
      const Stage stage = pool.marks.stage;
      return otherRollouts_.includes(pool.marks.lineage) &&
             (stage == Stage::incoming || stage == Stage::creating || pool.isRolling());
    });
  }

  bool hasSuccessor() const {
    return std::ranges::any_of(pools_.inventory().allPools, [&](const Pool& pool) {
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
      for (const auto& pool : pools_.inventory().allPools) {
        declared.insert(declared.end(), pool.machines.taints.begin(), pool.machines.taints.end());
      }
      const auto unfit = whyNotFitForPods(run_.snapshot(), young, declared);
      if (!unfit) return std::nullopt;
      wait.text = *unfit;
      return wait;
    });
  }

  Result<> check() {
    const PreflightInput input{run_.lineage(), leaving(), otherRollouts_.nodes()};
    SNP_LET(preflight, checkMoves(clients_.context, run_.cluster(), run_.settings(), input));
    if (blocks(preflight.findings)) SNP_TRY(pauseWhileWorkersRemain(hasSuccessor() ? 0s : refusalPatience));
    if (remaining().empty()) return {};
    if (!blocks(preflight.findings)) return reportOrFail(preflight.findings, "", clients_.context.reporter);
    const Findings blockers = withSeverity(preflight.findings, Severity::blocker);
    return fail(ErrorKind::blocked,
                "its pods cannot move to the nodes that remain. Nothing was changed.\n{}\n{}",
                describe(blockers), forceHint);
  }

  Result<> updateDrain(Drain& drain, bool certain) {
    if (certain || drain.arrivals.empty()) {
      SNP_TRY(pools_.refresh());
      SNP_LET(targets, clients_.cloud.balancers());
      drain.balancers = portsOf(targets, {}, run_.snapshot());
      for (const auto& own : pools_.inventory().ownPools) {
        if (blocks(checkUnbound(targets, own.pool, "")))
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

  const Clients& clients_;
  PoolRun& pools_;
  Run& run_;
  OtherRollouts otherRollouts_;
  bool replacement_;
  std::vector<std::string> untouched_;  // pools that were finished, while no pod has been moved
};

// The cluster may be what is broken, so nothing here depends on it.
Result<> deleteByForce(const Clients& clients, const PoolRequest& request, const Inventory& found) {
  for (const auto& own : found.ownPools) {
    clients.context.reporter.status(fmt::format("Deleting pool {} with no drain.", own.pool.name));
    SNP_TRY(clients.cloud.deletePool(own.pool));
  }
  if (const auto cluster = clients.connectCluster()) {
    const std::string name = objectNameOf(request.lineage);
    const auto lease = (*cluster)->readLease(name);
    if (lease && *lease) std::ignore = (*cluster)->deleteLease(**lease);
    if (lease) std::ignore = (*cluster)->deleteDocument(name);
  }
  return {};
}

}  // namespace

Result<> removeLineage(const Clients& clients, PoolRun& pools, bool replacement) {
  return Removal(clients, pools, replacement).remove();
}

Result<> deletePools(const Clients& clients, const PoolRequest& request, const DeleteOptions& options) {
  const auto allPools = clients.cloud.pools();
  if (failedWith(allPools, ErrorKind::notFound)) return {};
  if (!allPools) return fail(allPools.error());
  SNP_LET(found, takeInventory(clients.cloud, request, *allPools));
  const std::string action = fmt::format(R"(delete pool "{}")", request.spec.name);
  if (!found.ownPools.empty()) {
    SNP_LET(targets, clients.cloud.balancers());
    for (const auto& own : found.ownPools)
      SNP_TRY(reportOrFail(checkUnbound(targets, own.pool, unbindHint), action, clients.context.reporter));
  }
  if (options.force || found.ownPools.empty()) return deleteByForce(clients, request, found);

  const auto cluster = connectTo(clients);
  if (!cluster) {
    return fail(cluster.error().kind,
                "Cannot {}, since its nodes cannot be drained: {}. Nothing was changed. {}", action,
                cluster.error().message, forceHint);
  }
  for (const auto& own : found.ownPools) {
    SNP_TRY(reportOrFail(checkSameCluster(clients, own, (*cluster)->snapshot()), action,
                         clients.context.reporter));
  }
  SNP_LET(pools,
          PoolRun::begin(clients, **cluster, request, "Deleting the pool.", Cluster::Scope::everything));
  if (auto removed = removeLineage(clients, pools, options.replacement); !removed)
    return fail(pools.stop(removed.error(), action));
  return {};
}

}  // namespace snp
