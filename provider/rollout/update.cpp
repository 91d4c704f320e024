#include "rollout/checks.h"
#include "rollout/strategies.h"

namespace snp {
namespace {

// Only its node tells a machine's version, so one that an earlier run added may yet turn out too old.
std::vector<Machine> ofUnknownVersion(const Inventory& inventory, const std::string& keptId,
                                      const PoolRequest& request, const Snapshot& snapshot) {
  const PoolWithMachines* kept = inventory.find(keptId);
  const bool newVersion =
      request.spec.version && request.previous && request.previous->version != request.spec.version;
  if (kept == nullptr || !newVersion || !inventory.unfinished()) return {};
  std::vector<Machine> machines = kept->machines;
  std::erase_if(machines, [&](const Machine& machine) { return nodeOf(snapshot, machine) != nullptr; });
  return machines;
}

Result<std::string> carryOut(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                             const Inventory& seen, std::optional<Inventory>& latest) {
  auto proposal = propose(clients, cluster, request, seen, false);
  if (!proposal) return fail(proposal.error());
  const Findings& findings = proposal->preview.findings;
  const auto allowed = reportOrFail(findings, proposal->action, clients.context.reporter);
  // After a killed run there may be pods to reattach, whatever blocks.
  if (!allowed && !(seen.unfinished() && proposal->movesPods)) return fail(allowed.error());
  if (proposal->preview.change == Change::none) return "";

  const auto unknown = ofUnknownVersion(seen, proposal->keptId, request, cluster.snapshot());
  const bool needsPods = proposal->movesPods || seen.unfinished();
  const std::string& summary = proposal->preview.summary;
  SNP_LET(pools,
          PoolRun::begin(clients, cluster, request, summary.empty() ? "Updating the pool's labels." : summary,
                         needsPods ? Cluster::Scope::everything : Cluster::Scope::nodes));
  if (proposal->preview.change == Change::inPlace && !seen.unfinished()) pools.run().journal().keepTimeline();
  if (!allowed) {
    SNP_TRY(pools.run().releasePods());
    SNP_TRY(pools.run().journal().end(Ending::stopped, allowed.error().message));
    return fail(allowed.error());
  }
  if (!unknown.empty()) {
    if (const auto waited = awaitLatecomers(pools.run(), unknown); !waited)
      return fail(pools.stop(waited.error(), proposal->action));
  }
  if (!unknown.empty() || !pools.inventory().sameAs(seen)) {
    proposal = propose(clients, cluster, request, pools.inventory(), false);
    if (!proposal) return fail(pools.stop(proposal.error(), "change the pool"));
    if (blocks(proposal->preview.findings))
      return fail(pools.stop(refusal("go on", proposal->preview.findings), proposal->action));
  }
  if (!proposal->preview.summary.empty()) clients.context.reporter.info(proposal->preview.summary);
  auto done = converge(pools, *proposal);
  latest = pools.inventory();
  if (done && !proposal->movesPods && !proposal->preview.poolChanges) return "";
  return done;
}

}  // namespace

Result<PoolPreview> previewUpdate(const Clients& clients, const PoolRequest& request) {
  SNP_LET(found, takeInventory(clients.cloud, request));
  SNP_LET(cluster, connectTo(clients));
  SNP_LET(proposal, propose(clients, *cluster, request, found, true));
  return proposal.preview;
}

PoolOutcome updatePool(const Clients& clients, const PoolRequest& request) {
  const auto seen = takeInventory(clients.cloud, request);
  if (!seen) return {std::nullopt, seen.error()};
  const auto cluster = connectTo(clients);
  if (!cluster) return {std::nullopt, cluster.error()};

  std::optional<Inventory> latest;
  const auto done = carryOut(clients, **cluster, request, *seen, latest);
  if (!done && !latest) return {std::nullopt, done.error()};
  PoolOutcome outcome{reportOf(latest.value_or(*seen), request, (*cluster)->snapshot())};
  if (!done) outcome.error = done.error();
  if (done && outcome.report) outcome.report->lastRollout = *done;
  return outcome;
}

Result<std::optional<PoolReport>> readPools(const Clients& clients, const PoolRequest& request) {
  const auto pools = clients.cloud.pools();
  if (failedWith(pools, ErrorKind::notFound)) return std::nullopt;
  if (!pools) return fail(pools.error());
  SNP_LET(found, takeInventory(clients.cloud, request, *pools));
  if (found.ownPools.empty()) return std::nullopt;
  const auto cluster = connectTo(clients);
  if (!cluster) {
    clients.context.reporter.warn("The nodes were not read, only the cloud's pool: " +
                                  cluster.error().message);
    return reportOf(found, request, {});
  }
  return reportOf(found, request, (*cluster)->snapshot());
}

Result<bool> hasUnfinishedWork(Cloud& cloud, const std::string& lineage) {
  SNP_LET(pools, cloud.pools());
  Inventory found;
  for (auto& pool : pools) {
    if (pool.marks.lineage == lineage) found.ownPools.push_back({std::move(pool)});
  }
  return found.unfinished();
}

Result<> undoRollout(const Clients& clients, const PoolRequest& request) {
  SNP_LET(seen, takeInventory(clients.cloud, request));
  if (!seen.unfinished()) return {};
  SNP_LET(cluster, connectTo(clients));
  const std::string action = fmt::format(R"(undo the rollout of pool "{}")", request.spec.name);
  for (const auto& own : seen.ownPools) {
    SNP_TRY(
        reportOrFail(checkSameCluster(clients, own, cluster->snapshot()), action, clients.context.reporter));
  }
  SNP_LET(pools, PoolRun::begin(clients, *cluster, request, "Undoing the unfinished rollout.",
                                Cluster::Scope::everything));
  const auto undone = undo(pools);
  if (!undone) return fail(pools.stop(undone.error(), action));
  return {};
}

}  // namespace snp
