#include "rollout/change/next.h"
#include "rollout/converge.h"
#include "rollout/preflight.h"
#include "rollout/steering/preview.h"
#include "rollout/steps/steps.h"
#include "rollout/steps/stop.h"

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

// After a rollback, or a hold that had changed nothing, the old config finds no work but this.
Result<> noteAsDeclared(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                        const Record& record) {
  const Condition* degraded = lookUp(record.conditions, "Degraded");
  const bool isBarred = record.change && record.change->needsPromotionToStart();
  if (!isUnfinished(record) && !isBarred && (degraded == nullptr || !degraded->holds)) return {};
  const std::string sentence = "The pool is as declared.";
  SNP_LET(run, Run::begin(clients.context, cluster, request.settings, identityOf(request), sentence));
  run->journal().keepTimeline();
  run->journal().applied(request.spec, request.poolId);
  return run->journal().end(Ending::finished, sentence);
}

// What a call finds, before it holds the Lease.
struct Situation {
  std::unique_ptr<Cluster> cluster;
  Inventory inventory;
  Record record;
  Next next = Next::begin;
  PoolRequest request;  // see asDecided()
};

Result<Situation> lookAround(const Clients& clients, const PoolRequest& request) {
  SNP_LET(labelled, takeInventory(clients.cloud, request));
  SNP_LET(cluster, connectTo(clients));
  SNP_LET(inventory, withLostPools(std::move(labelled), clients.cloud, *cluster, request));
  SNP_LET(record, recordOrEmpty(*cluster, request.lineage));
  notePoolsGoing(inventory, record, cluster->snapshot());
  const Next next = nextOf(record, request, inventory, clients.context.clock.wallNow());
  PoolRequest decided = asDecided(request, next, record);
  return Situation{std::move(cluster), std::move(inventory), std::move(record), next, std::move(decided)};
}

// Where a run has left things.
struct Aftermath {
  std::optional<Inventory> inventory;  // none: it did not get as far as a change
  bool held = false;
};

Result<std::string> carryOut(const Clients& clients, const Situation& found, Aftermath& after) {
  const PoolRequest& request = found.request;
  const Inventory& seen = found.inventory;
  Cluster& cluster = *found.cluster;
  if (found.next == Next::stayHeld) {
    clients.context.reporter.info(whyStillHeld(found.record, request, clients.context.clock.wallNow()));
    after.held = true;
    return "";
  }
  auto proposal = propose(clients, cluster, request, seen, false, found.record);
  if (!proposal) return fail(proposal.error());
  const Findings& findings = proposal->preview.findings;
  const auto allowed = reportOrFail(findings, proposal->action, clients.context.reporter);
  // After a killed run there may be pods to reattach, whatever blocks.
  if (!allowed && !(seen.unfinished() && proposal->movesPods)) return fail(allowed.error());
  if (proposal->preview.change == ChangeKind::none)
    return noteAsDeclared(clients, cluster, request, found.record).map([] { return std::string(); });

  const auto unknown = ofUnknownVersion(seen, proposal->keptId, request, cluster.snapshot());
  const bool needsPods = proposal->movesPods || seen.unfinished();
  const std::string& summary = proposal->preview.summary;
  SNP_LET(pools,
          PoolRun::begin(clients, cluster, request, summary.empty() ? "Updating the pool's labels." : summary,
                         needsPods ? Cluster::Scope::everything : Cluster::Scope::nodes));
  if (proposal->preview.change == ChangeKind::inPlace && !seen.unfinished())
    pools.run().journal().keepTimeline();
  if (proposal->keptId.empty()) {
    if (const auto reopened = reopenOnlyPool(pools); !reopened)
      return fail(stop(pools, reopened.error(), proposal->action));
  }
  if (!allowed) {
    if (const auto released = pools.releasePods(); !released)
      return fail(allowed.error().kind, "{}\nPods may still be detached ({}); they keep serving.",
                  allowed.error().message, released.error().message);
    SNP_TRY(pools.run().journal().end(Ending::stopped, allowed.error().message));
    return fail(allowed.error());
  }
  if (!unknown.empty()) {
    if (const auto waited = waitForLatecomers(pools.run(), unknown); !waited)
      return fail(stop(pools, waited.error(), proposal->action));
  }
  if (!unknown.empty() || !pools.inventory().sameAs(seen)) {
    proposal = propose(clients, cluster, request, pools.inventory(), false, pools.run().journal().record());
    if (!proposal) return fail(stop(pools, proposal.error(), "change the pool"));
    if (blocks(proposal->preview.findings))
      return fail(stop(pools, refusal("go on", proposal->preview.findings, clients.context.reporter),
                       proposal->action));
  }
  if (!proposal->preview.summary.empty()) clients.context.reporter.info(proposal->preview.text());
  auto done = converge(pools, *proposal);
  after = {pools.inventory(), done && isHeld(pools.run().journal().record())};
  if (done && !after.held && !proposal->movesPods && !proposal->preview.poolChanges) return "";
  return done;
}

}  // namespace

Result<PoolPreview> previewUpdate(const Clients& clients, const PoolRequest& request) {
  SNP_LET(found, lookAround(clients, request));
  const WallTime now = clients.context.clock.wallNow();
  // It can be promoted before the apply, so no output is known.
  if (found.next == Next::stayHeld)
    return PoolPreview{ChangeKind::inPlace, true, true, whyStillHeld(found.record, request, now)};
  SNP_LET(proposal, propose(clients, *found.cluster, found.request, found.inventory, true, found.record));
  PoolPreview& preview = proposal.preview;
  if (newPoolIsGone(found.record, found.inventory))
    preview.summary =
        "Someone has deleted the new pool, so the old nodes will be opened first. " + preview.summary;
  if (proposal.next == Next::goBack || !proposal.movesPods) return preview;
  const RolloutSettings& settings = request.settings;
  append(preview.findings, checkWindow(settings, now));
  append(preview.findings, tryChecks(clients.context, *found.cluster, settings));
  append(preview.findings, checkEngineTimeout(clients.context, settings, preview.plan.estimate.total()));
  if (const auto change = found.record.changeAsAsked(); change && change->paused)
    preview.summary += "\nIt is paused, and stays held until `safenodepool promote`.";
  if (const std::string steering = describeSteering(settings, proposal.oldNodes); !steering.empty())
    preview.summary += "\n" + steering;
  return preview;
}

PoolOutcome updatePool(const Clients& clients, const PoolRequest& request) {
  const auto found = lookAround(clients, request);
  if (!found) return {std::nullopt, found.error()};

  Aftermath after;
  const auto done = carryOut(clients, *found, after);
  if (!done && !after.inventory) return {std::nullopt, done.error()};
  PoolOutcome outcome{
      reportOf(after.inventory.value_or(found->inventory), request, found->cluster->snapshot())};
  if (outcome.report) outcome.report->held = after.held;
  if (!done) outcome.error = done.error();
  if (done && outcome.report) outcome.report->lastRollout = *done;
  return outcome;
}

}  // namespace snp
