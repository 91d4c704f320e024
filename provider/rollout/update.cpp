#include "rollout/checks.h"
#include "rollout/strategies.h"

namespace snp {
namespace {

// Only its node tells a machine's version, so one that an earlier run added may yet turn out too old.
std::vector<Machine> ofUnknownVersion(const Survey& survey, const std::string& keeperId,
                                      const PoolRequest& request, const Snapshot& snapshot) {
  const Roster* keeper = survey.find(keeperId);
  const bool newVersion =
      request.spec.version && request.previous && request.previous->version != request.spec.version;
  if (keeper == nullptr || !newVersion || !survey.unfinished()) return {};
  std::vector<Machine> machines = keeper->machines;
  std::erase_if(machines, [&](const Machine& machine) { return nodeOf(snapshot, machine) != nullptr; });
  return machines;
}

Result<std::string> carryOut(const Site& site, Cluster& cluster, const PoolRequest& request,
                             const Survey& seen, std::optional<Survey>& latest) {
  auto proposal = propose(site, cluster, request, seen, false);
  if (!proposal) return fail(proposal.error());
  const Findings& findings = proposal->preview.findings;
  const auto heeded = heed(findings, proposal->action, site.context.reporter);
  // After a killed run there may be pods to reattach, whatever blocks.
  if (!heeded && !(seen.unfinished() && proposal->movesPods)) return fail(heeded.error());
  if (proposal->preview.change == Change::none) return "";

  const auto unknown = ofUnknownVersion(seen, proposal->keeperId, request, cluster.snapshot());
  const bool needsPods = proposal->movesPods || seen.unfinished();
  const std::string& summary = proposal->preview.summary;
  SNP_LET(pools,
          PoolRun::begin(site, cluster, request, summary.empty() ? "Updating the pool's labels." : summary,
                         needsPods ? Cluster::Scope::everything : Cluster::Scope::nodes));
  if (proposal->preview.change == Change::inPlace && !seen.unfinished()) pools.run().journal().keepTimeline();
  if (!heeded) {
    SNP_TRY(pools.run().releasePods());
    SNP_TRY(pools.run().journal().end(Ending::stopped, heeded.error().message));
    return fail(heeded.error());
  }
  if (!unknown.empty()) {
    if (const auto waited = awaitLatecomers(pools.run(), unknown); !waited)
      return fail(pools.stop(waited.error(), proposal->action));
  }
  if (!unknown.empty() || !pools.survey().sameAs(seen)) {
    proposal = propose(site, cluster, request, pools.survey(), false);
    if (!proposal) return fail(pools.stop(proposal.error(), "change the pool"));
    if (blocks(proposal->preview.findings))
      return fail(pools.stop(refusal("go on", proposal->preview.findings), proposal->action));
  }
  if (!proposal->preview.summary.empty()) site.context.reporter.info(proposal->preview.summary);
  auto done = converge(pools, *proposal);
  latest = pools.survey();
  if (done && !proposal->movesPods && !proposal->preview.poolChanges) return "";
  return done;
}

}  // namespace

Result<PoolPreview> previewUpdate(const Site& site, const PoolRequest& request) {
  SNP_LET(found, survey(site.cloud, request));
  SNP_LET(cluster, connectTo(site));
  SNP_LET(proposal, propose(site, *cluster, request, found, true));
  return proposal.preview;
}

PoolOutcome updatePool(const Site& site, const PoolRequest& request) {
  const auto seen = survey(site.cloud, request);
  if (!seen) return {std::nullopt, seen.error()};
  const auto cluster = connectTo(site);
  if (!cluster) return {std::nullopt, cluster.error()};

  std::optional<Survey> latest;
  const auto done = carryOut(site, **cluster, request, *seen, latest);
  if (!done && !latest) return {std::nullopt, done.error()};
  PoolOutcome outcome{reportOf(latest.value_or(*seen), request, (*cluster)->snapshot())};
  if (!done) outcome.error = done.error();
  if (done && outcome.report) outcome.report->lastRollout = *done;
  return outcome;
}

Result<std::optional<PoolReport>> readPools(const Site& site, const PoolRequest& request) {
  const auto pools = site.cloud.pools();
  if (failedWith(pools, ErrorKind::notFound)) return std::nullopt;
  if (!pools) return fail(pools.error());
  SNP_LET(found, survey(site.cloud, request, *pools));
  if (found.rosters.empty()) return std::nullopt;
  const auto cluster = connectTo(site);
  if (!cluster) {
    site.context.reporter.warn("The nodes were not read, only the cloud's pool: " + cluster.error().message);
    return reportOf(found, request, {});
  }
  return reportOf(found, request, (*cluster)->snapshot());
}

Result<bool> hasUnfinishedWork(Cloud& cloud, const std::string& lineage) {
  SNP_LET(pools, cloud.pools());
  Survey found;
  for (auto& pool : pools) {
    if (pool.marks.lineage == lineage) found.rosters.push_back({std::move(pool)});
  }
  return found.unfinished();
}

Result<> undoRollout(const Site& site, const PoolRequest& request) {
  SNP_LET(seen, survey(site.cloud, request));
  if (!seen.unfinished()) return {};
  SNP_LET(cluster, connectTo(site));
  const std::string action = fmt::format(R"(undo the rollout of pool "{}")", request.spec.name);
  for (const auto& roster : seen.rosters) {
    SNP_TRY(heed(checkSameCluster(site, roster, cluster->snapshot()), action, site.context.reporter));
  }
  SNP_LET(pools, PoolRun::begin(site, *cluster, request, "Undoing the unfinished rollout.",
                                Cluster::Scope::everything));
  const auto undone = undo(pools);
  if (!undone) return fail(pools.stop(undone.error(), action));
  return {};
}

}  // namespace snp
