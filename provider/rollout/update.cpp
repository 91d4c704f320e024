#include "rollout/checks.h"
#include "rollout/converge.h"
#include "rollout/steps/failure_policy.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

// Only its node tells a machine's version, so one that an earlier run added may yet turn out too old.
std::vector<Machine> ofUnknownVersion(const Inventory& inventory, const std::string& keptId,
                                      const PoolRequest& request, const Snapshot& snapshot) {
  const PoolWithMachines* kept = inventory.find(keptId);
  const bool newVersion =
      request.spec.version && request.previous && request.previous->version != request.spec.version;
  if (kept == nullptr || !newVersion || !inventory.unfinished()) return {};
  return notJoined(snapshot, kept->machines);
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
    if (const auto waited = waitForLatecomers(pools.run(), unknown); !waited)
      return fail(stop(pools, waited.error(), proposal->action));
  }
  if (!unknown.empty() || !pools.inventory().sameAs(seen)) {
    proposal = propose(clients, cluster, request, pools.inventory(), false);
    if (!proposal) return fail(stop(pools, proposal.error(), "change the pool"));
    if (blocks(proposal->preview.findings))
      return fail(stop(pools, refusal("go on", proposal->preview.findings), proposal->action));
  }
  if (!proposal->preview.summary.empty()) clients.context.reporter.info(proposal->preview.text());
  auto done = converge(pools, *proposal);
  latest = pools.inventory();
  if (done && !proposal->movesPods && !proposal->preview.poolChanges) return "";
  return done;
}

}  // namespace

Result<PoolPreview> previewUpdate(const Clients& clients, const PoolRequest& request) {
  SNP_LET(labelled, takeInventory(clients.cloud, request));
  SNP_LET(cluster, connectTo(clients));
  SNP_LET(found, withLostPools(std::move(labelled), clients.cloud, *cluster, request));
  SNP_LET(proposal, propose(clients, *cluster, request, found, true));
  return proposal.preview;
}

PoolOutcome updatePool(const Clients& clients, const PoolRequest& request) {
  auto seen = takeInventory(clients.cloud, request);
  if (!seen) return {std::nullopt, seen.error()};
  const auto cluster = connectTo(clients);
  if (!cluster) return {std::nullopt, cluster.error()};

  seen = withLostPools(std::move(*seen), clients.cloud, **cluster, request);
  if (!seen) return {std::nullopt, seen.error()};

  std::optional<Inventory> latest;
  const auto done = carryOut(clients, **cluster, request, *seen, latest);
  if (!done && !latest) return {std::nullopt, done.error()};
  PoolOutcome outcome{reportOf(latest.value_or(*seen), request, (*cluster)->snapshot())};
  if (!done) outcome.error = done.error();
  if (done && outcome.report) outcome.report->lastRollout = *done;
  return outcome;
}

}  // namespace snp
