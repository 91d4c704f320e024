#include <algorithm>

#include "base/text.h"
#include "cloud/cloud_findings.h"
#include "plan/pools/lost_settings.h"
#include "rollout/change/ending.h"
#include "rollout/change/next.h"
#include "rollout/converge.h"
#include "rollout/delete.h"
#include "rollout/preflight.h"
#include "rollout/steering/preview.h"
#include "rollout/steps/steps.h"
#include "rollout/steps/stop.h"

namespace snp {
namespace {

// The cluster's pools that matter to a Create.
struct ExistingPools {
  std::optional<PoolWithMachines> adoptee;
  std::vector<PoolWithMachines> leftovers;  // of an earlier Create of this resource that did not return
  std::vector<PoolWithMachines>
      predecessors;  // which the engine deletes afterwards, if this is a replacement
  Findings findings;
};

Result<ExistingPools> findExistingPools(Cloud& cloud, const PoolRequest& request) {
  SNP_LET(pools, cloud.pools());
  ExistingPools existing;
  for (const auto& pool : pools) {
    const bool ours = pool.marks.owner == request.owner && !pool.marks.lineage.empty();
    const bool leftover = ours && pool.marks.stage == Stage::creating;
    const bool adoptable = pool.id == request.poolId && (pool.marks.lineage.empty() || leftover);
    if (pool.state == PoolState::deleting || (!ours && !adoptable)) continue;
    SNP_LET(own, withMachines(cloud, pool));
    if (adoptable) {
      existing.adoptee = std::move(own);
    } else {
      (leftover ? existing.leftovers : existing.predecessors).push_back(std::move(own));
    }
  }
  // A pool of ours shows that the adoption has happened before.
  const bool isFirst = existing.predecessors.empty() && existing.leftovers.empty();
  if (isFirst && !request.poolId.empty() &&
      std::ranges::find(pools, request.poolId, &Pool::id) == pools.end()) {
    existing.findings.push_back({codes::nothingToAdopt, "adopt",
                                 fmt::format("the cluster has no pool {}", request.poolId),
                                 "Check the id. To make a new pool instead, drop adopt.", "adopt"});
  }
  return existing;
}

// A new pool is made, never rolled: a leftover that misses the spec has nothing worth keeping.
Result<PoolRequest> asCreation(PoolRequest request, const ExistingPools& existing, Cluster& cluster) {
  request.settings.strategy = Strategy::blueGreen;
  request.spec.expiry = {};
  if (existing.adoptee) return request;
  request.poolId.clear();
  if (existing.predecessors.empty()) return request;
  // The engine gives a Create no state, so the old pool's record tells what the program used to declare.
  const Pool& old = existing.predecessors.front().pool;
  SNP_LET(record, recordOrEmpty(cluster, old.marks.lineage));
  request.previous = record.applied;
  request.inherited = SpecComparer(request.spec, request.previous).withCarriedOver(old);
  return request;
}

// The engine deletes the predecessors next, and cannot take this Create back if that turns out to be blocked.
Result<> checkPredecessors(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                           const ExistingPools& existing, Proposal& proposal, Occasion occasion) {
  PoolPreview& preview = proposal.preview;
  const Pool& old = existing.predecessors.front().pool;
  proposal.size = request.spec.sizeFrom(old.size);
  proposal.action = fmt::format(R"(replace pool "{}")", old.name);
  SNP_LET(targets, clients.cloud.balancers());
  PreflightInput input{old.marks.lineage};
  for (const auto& own : existing.predecessors) {
    input.leaving.merge(own.allNodes(cluster.snapshot()));
    append(preview.findings, checkSameCluster(clients, own, cluster.snapshot()));
    append(preview.findings,
           checkUnnamedSettings(own.pool, request.spec, request.previous, Succession::newPool));
    append(preview.findings,
           checkUnbound(targets, own.pool,
                        "Drop replaceOnChanges or --replace and change an input instead, such as "
                        "triggers: the pool is then rolled in place."));
  }
  append(preview.findings, checkSteersReplacement(request.settings, clients.context.clock.wallNow()));
  if (blocks(preview.findings)) return {};
  if (occasion == Occasion::preview)
    append(preview.findings, tryChecks(clients.context, cluster, request.settings));
  input.occasion = occasion;
  SNP_LET(expected, expectedNodes(clients.cloud, request.inherited.value_or(request.spec), old.machines,
                                  proposal.size));
  input.expected = std::move(expected);
  SNP_LET(preflight, checkMoves(clients.context, cluster, request.settings, std::move(input)));
  append(preview.findings, preflight.findings);
  preview.summary = fmt::format(
      R"(Pool "{}" ({}) will be replaced: a new pool of {} first, the old one drained when the engine deletes it. )"
      "If this is no replacement, a killed run left that pool behind: import it or delete it.\n{}",
      old.name, old.id, counted(proposal.size, "node"), preflight.summary());
  preview.plan = std::move(preflight.plan);
  return {};
}

Result<Proposal> proposeCreation(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                                 const ExistingPools& existing, bool preview) {
  Proposal proposal;
  if (existing.adoptee) {
    const Differences drift =
        SpecComparer(request.spec, std::nullopt).drift(*existing.adoptee, cluster.snapshot());
    std::vector<std::string> gaps;
    for (const auto& difference : drift) gaps.push_back(difference.text());
    proposal.action = fmt::format(R"(adopt pool "{}")", existing.adoptee->pool.name);
    proposal.preview = {
        ChangeKind::create, true, true,
        fmt::format(
            R"(Pool "{}" will be adopted as it is, with no node replaced.{})", existing.adoptee->pool.name,
            gaps.empty()
                ? ""
                : fmt::format(" The next run will fix where it misses the spec ({}).", join(gaps, "; "))),
        checkSameCluster(clients, *existing.adoptee, cluster.snapshot())};
    // No machine is made, so nothing else that the cloud finds matters yet.
    std::ranges::copy_if(
        clients.cloud
            .check(SpecComparer(request.spec, std::nullopt).withCarriedOver(existing.adoptee->pool), {})
            .value_or(Findings{}),
        std::back_inserter(proposal.preview.findings),
        [](const Finding& found) { return found.code == codes::autoUpgrade; });
    return proposal;
  }
  SNP_LET(first, propose(clients, cluster, request, {existing.leftovers}, preview));
  proposal = std::move(first);
  proposal.action = fmt::format(R"(create pool "{}")", request.spec.name);
  proposal.preview.change = ChangeKind::create;
  proposal.preview.poolChanges = proposal.preview.nodesChange = true;
  if (!existing.leftovers.empty()) {
    const Pool& leftover = existing.leftovers.front().pool;
    proposal.preview.summary =
        fmt::format(R"(Pool "{}" ({}), which an unfinished run left behind, will be taken over.)",
                    leftover.name, leftover.id);
  }
  append(proposal.preview.findings, existing.findings);
  if (!existing.predecessors.empty())
    SNP_TRY(checkPredecessors(clients, cluster, request, existing, proposal,
                              preview ? Occasion::preview : Occasion::apply));
  return proposal;
}

Result<> takeOver(const Clients& clients, PoolRun& pools, const Pool& pool) {
  const PoolRequest& request = pools.request();
  std::unique_ptr<Run> earlier;
  if (!pool.marks.lineage.empty()) {
    SNP_LET(run, Run::begin(clients.context, pools.run().cluster(), request.settings,
                            {pool.marks.lineage, pool.name}, "Handing over."));
    earlier = std::move(run);
  }
  // That run may have finished while we waited for its Lease.
  SNP_LET(all, clients.cloud.pools());
  const auto present = std::ranges::find(all, pool.id, &Pool::id);
  if (present == all.end() || present->marks != pool.marks) {
    return fail(ErrorKind::blocked, "another run has changed pool {} meanwhile. Try again.", pool.name);
  }
  Pool wanted = *present;
  wanted.marks.lineage = request.lineage;
  wanted.marks.owner = request.owner;
  wanted.marks.stage = Stage::creating;
  if (pool.marks.lineage.empty()) {
    // Nothing that it has was declared to us before, so extra labels count as stamped on.
    wanted.marks.templateHash = request.spec.machines.hash();
    wanted.marks.triggersHash = request.spec.triggersHash;
  }
  SNP_TRY(pools.run().mayGoOn());
  SNP_TRY(clients.cloud.updatePool(*present, wanted));
  if (earlier) {
    SNP_TRY(pools.loadPods());
    SNP_TRY(earlier->releasePods());
    SNP_TRY(pools.run().mark(earlier->markedNodes(), [](const Node&, NodeMarks&) {}));
    SNP_TRY(earlier->forget());
  }
  return pools.refresh();
}

Result<std::string> adopt(const Clients& clients, PoolRun& pools, const Pool& pool) {
  SNP_TRY(takeOver(clients, pools, pool));
  SNP_LET(own, pools.ownPool(pool.id));
  std::string sentence = fmt::format("Adopted the pool at {}.", formatTime(clients.context.clock.wallNow()));
  if (pools.comparer().drift(own, pools.snapshot()).empty()) {
    SNP_TRY(finish(pools, pool.id, Ending::finished, sentence));
    return sentence;
  }
  // Left unfinished, the pool shows as a change in the next preview.
  SNP_TRY(pools.run().journal().end(Ending::finished, sentence));
  SNP_TRY(pools.setStage(pool.id, Stage::changing));
  return sentence;
}

PoolOutcome afterFailure(PoolRun& pools, const ExistingPools& existing, const std::string& action,
                         Error cause) {
  pools.run().steering().end();
  const PoolRequest& request = pools.request();
  const auto doubts = checkCanSeeNodes(pools.clients(), pools.inventory(), pools.snapshot());
  if (cause.kind == ErrorKind::unhealthy && doubts && !doubts->empty())
    cause = {ErrorKind::blocked, "none of its nodes has shown up.\n" + describe(*doubts)};
  const auto report = reportOf(pools.inventory(), request, pools.snapshot());
  // The pools are worth nothing if none has a node, or if their pods can go back to a predecessor.
  const bool worthless =
      pools.inventory().nodesOfAllBut("", pools.snapshot()).empty() || !existing.predecessors.empty();
  const bool discards = rollsBack(cause, {.canGoBack = worthless}, request.settings);
  if (!report || (discards && deleteOwnPools(pools, {.replacement = true}))) {
    std::ignore = pools.run().forget();
    const char* outcome = report ? "\nThe new pool is deleted. Fix the cause, then apply again." : "";
    return {std::nullopt,
            Error{cause.kind, fmt::format("Could not {}: {}{}", action, sentenceOf(cause), outcome)}};
  }
  Error error = stop(pools, cause, action);
  error.message += " Apply again to go on with it.";
  // Stored as the resource, a half-made pool would condemn the healthy one before it.
  return {existing.predecessors.empty() ? report : std::nullopt, error};
}

Result<PoolOutcome> create(const Clients& clients, const PoolRequest& asked) {
  SNP_LET(existing, findExistingPools(clients.cloud, asked));
  SNP_LET(cluster, connectTo(clients));
  SNP_LET(request, asCreation(asked, existing, *cluster));
  SNP_LET(proposal, proposeCreation(clients, *cluster, request, existing, false));
  SNP_TRY(reportOrFail(proposal.preview.findings, proposal.action, clients.context.reporter));
  clients.context.reporter.info(proposal.preview.text());

  SNP_LET(pools, PoolRun::begin(clients, *cluster, request, proposal.preview.summary, Cluster::Scope::nodes));
  Result<std::string> done = "";
  if (existing.adoptee) {
    done = adopt(clients, pools, existing.adoptee->pool);
    if (!done) return failWhile("Could not " + proposal.action, done.error());
  } else {
    pools.keepCreating();
    for (const auto& leftover : existing.leftovers) {
      if (auto taken = takeOver(clients, pools, leftover.pool); !taken)
        return afterFailure(pools, existing, proposal.action, taken.error());
    }
    const SteeredChange replacement{.target = targetOf(request.spec), .movesPods = true, .notifies = false};
    const auto steered = existing.predecessors.empty() ? Result<>() : pools.steer(replacement);
    done = steered.and_then([&] { return tryToConverge(pools, proposal); });
    if (!done) return afterFailure(pools, existing, proposal.action, done.error());
  }
  PoolOutcome outcome{reportOf(pools.inventory(), request, pools.snapshot())};
  if (outcome.report) outcome.report->lastRollout = *done;
  if (outcome.report) outcome.report->adopted = existing.adoptee.has_value();
  return outcome;
}

}  // namespace

Result<PoolPreview> previewCreate(const Clients& clients, const PoolRequest& request) {
  SNP_LET(existing, findExistingPools(clients.cloud, request));
  if (!existing.adoptee && existing.leftovers.empty() && existing.predecessors.empty()) {
    // A first pool needs no look at the cluster, which the preview may not be able to reach yet.
    SNP_LET(findings, checkNewMachines(clients.cloud, request.spec, {1, request.spec.size}, true));
    append(findings, existing.findings);
    return PoolPreview{ChangeKind::create, true, true, "", findings};
  }
  SNP_LET(cluster, connectTo(clients));
  SNP_LET(creation, asCreation(request, existing, *cluster));
  SNP_LET(proposal, proposeCreation(clients, *cluster, creation, existing, true));
  return proposal.preview;
}

PoolOutcome createPool(const Clients& clients, const PoolRequest& request) {
  auto outcome = create(clients, request);
  return outcome ? std::move(*outcome) : PoolOutcome{std::nullopt, outcome.error()};
}

}  // namespace snp
