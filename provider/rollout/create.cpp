#include <algorithm>

#include "base/text.h"
#include "rollout/checks.h"
#include "rollout/strategies.h"

namespace snp {
namespace {

// The cluster's pools that matter to a Create.
struct Ground {
  std::optional<Roster> adoptee;
  std::vector<Roster> leftovers;     // of an earlier Create of this resource that did not return
  std::vector<Roster> predecessors;  // which the engine deletes afterwards, if this is a replacement
  Findings findings;
};

Result<Ground> lookAround(Cloud& cloud, const PoolRequest& request) {
  SNP_LET(pools, cloud.pools());
  Ground ground;
  for (const auto& pool : pools) {
    const bool ours = pool.marks.owner == request.owner && !pool.marks.lineage.empty();
    const bool leftover = ours && pool.marks.stage == Stage::creating;
    const bool adoptable = pool.id == request.poolId && (pool.marks.lineage.empty() || leftover);
    if (pool.state == PoolState::deleting || (!ours && !adoptable)) continue;
    SNP_LET(roster, rosterOf(cloud, pool));
    if (adoptable) {
      ground.adoptee = std::move(roster);
    } else {
      (leftover ? ground.leftovers : ground.predecessors).push_back(std::move(roster));
    }
  }
  if (!request.poolId.empty() && std::ranges::find(pools, request.poolId, &Pool::id) == pools.end()) {
    ground.findings.push_back(
        {Severity::warning, "nothing-to-adopt", "adopt",
         fmt::format("the cluster has no pool {}, so a new one is made", request.poolId),
         "If that pool should exist, check the id; if it is gone, drop adopt.", "adopt"});
  }
  return ground;
}

// A new pool is made, never rolled: a leftover that misses the spec has nothing worth keeping.
PoolRequest asCreation(PoolRequest request, const Ground& ground) {
  request.settings.strategy = Strategy::blueGreen;
  if (!ground.adoptee) request.poolId.clear();
  return request;
}

// The engine deletes the predecessors next, and cannot take this Create back if that turns out to be blocked.
Result<> checkPredecessors(const Site& site, Cluster& cluster, const PoolRequest& request,
                           const Ground& ground, Proposal& proposal) {
  PoolPreview& preview = proposal.preview;
  const Pool& old = ground.predecessors.front().pool;
  proposal.size = request.spec.sizeFrom(old.size);
  proposal.action = fmt::format(R"(replace pool "{}")", old.name);
  SNP_LET(targets, site.cloud.balancers());
  PreflightInput input{old.marks.lineage};
  for (const auto& roster : ground.predecessors) {
    input.leaving.merge(roster.allNodes(cluster.snapshot()));
    append(preview.findings, checkSameCluster(site, roster, cluster.snapshot()));
    append(preview.findings,
           checkUnbound(targets, roster.pool,
                        "Drop replaceOnChanges or --replace and change an input instead, such as "
                        "triggers: the pool is then rolled in place."));
  }
  if (blocks(preview.findings)) return {};
  SNP_LET(expected, expectedNodes(site.cloud, request.spec, old.machines, proposal.size));
  input.expected = std::move(expected);
  SNP_LET(preflight, checkMoves(site.context, cluster, request.settings, std::move(input)));
  append(preview.findings, preflight.findings);
  preview.summary = fmt::format(
      R"(Pool "{}" ({}) will be replaced: a new pool of {} first, the old one drained when the engine deletes it. )"
      "If this is no replacement, a killed run left that pool behind: import it or delete it.\n{}",
      old.name, old.id, counted(proposal.size, "node"), preflight.summary());
  return {};
}

Result<Proposal> proposeCreation(const Site& site, Cluster& cluster, const PoolRequest& request,
                                 const Ground& ground, bool preview) {
  Proposal proposal;
  if (ground.adoptee) {
    const Differences drift =
        Yardstick(request.spec, std::nullopt).drift(*ground.adoptee, cluster.snapshot());
    std::vector<std::string> gaps;
    for (const auto& difference : drift) gaps.push_back(difference.text());
    proposal.action = fmt::format(R"(adopt pool "{}")", ground.adoptee->pool.name);
    proposal.preview = {
        Change::create, true, true,
        fmt::format(
            R"(Pool "{}" will be adopted as it is, with no node replaced.{})", ground.adoptee->pool.name,
            gaps.empty()
                ? ""
                : fmt::format(" The next run will mend where it misses the spec ({}).", listSome(gaps))),
        checkSameCluster(site, *ground.adoptee, cluster.snapshot())};
    return proposal;
  }
  SNP_LET(first, propose(site, cluster, request, {ground.leftovers}, preview));
  proposal = std::move(first);
  proposal.action = fmt::format(R"(create pool "{}")", request.spec.name);
  proposal.preview.change = Change::create;
  proposal.preview.poolChanges = proposal.preview.nodesChange = true;
  if (!ground.leftovers.empty()) {
    const Pool& leftover = ground.leftovers.front().pool;
    proposal.preview.summary =
        fmt::format(R"(Pool "{}" ({}), which an unfinished run left behind, will be taken over.)",
                    leftover.name, leftover.id);
  }
  append(proposal.preview.findings, ground.findings);
  if (!ground.predecessors.empty()) SNP_TRY(checkPredecessors(site, cluster, request, ground, proposal));
  return proposal;
}

Result<> takeOver(const Site& site, PoolRun& pools, const Pool& pool) {
  const PoolRequest& request = pools.request();
  std::unique_ptr<Run> earlier;
  if (!pool.marks.lineage.empty()) {
    SNP_LET(run, Run::begin(site.context, pools.run().cluster(), request.settings,
                            {pool.marks.lineage, pool.name}, "Handing over."));
    earlier = std::move(run);
  }
  // That run may have finished while we waited for its Lease.
  SNP_LET(all, site.cloud.pools());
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
  SNP_TRY(site.cloud.updatePool(*present, wanted));
  if (earlier) {
    SNP_TRY(pools.loadPods());
    SNP_TRY(earlier->releasePods());
    SNP_TRY(pools.run().mark(earlier->markedNodes(), [](const Node&, NodeMarks&) {}));
    SNP_TRY(earlier->forget());
  }
  return pools.refresh();
}

Result<std::string> adopt(const Site& site, PoolRun& pools, const Pool& pool) {
  SNP_TRY(takeOver(site, pools, pool));
  SNP_LET(roster, pools.roster(pool.id));
  std::string sentence = fmt::format("Adopted the pool at {}.", formatTime(site.context.clock.wallNow()));
  if (pools.yardstick().drift(roster, pools.snapshot()).empty()) {
    SNP_TRY(pools.finish(pool.id, true, Ending::finished, sentence));
    return sentence;
  }
  // Left unfinished, the pool shows as a change in the next preview.
  SNP_TRY(pools.run().journal().end(Ending::finished, sentence));
  SNP_TRY(pools.setStage(pool.id, Stage::changing));
  return sentence;
}

PoolOutcome afterFailure(const Site& site, PoolRun& pools, const Ground& ground, const std::string& action,
                         const Error& cause) {
  const PoolRequest& request = pools.request();
  const bool badMachines = cause.kind == ErrorKind::unhealthy || cause.kind == ErrorKind::failed;
  const auto report = reportOf(pools.survey(), request, pools.snapshot());
  const bool useless = report && (report->nodes.empty() || !ground.predecessors.empty());
  if (!report ||
      (badMachines && useless && !request.settings.pauseOnFailure && removeLineage(site, pools, false))) {
    std::ignore = pools.run().forget();
    const char* outcome = report ? "\nThe new pool is deleted. Mend the cause, then apply again." : "";
    return {std::nullopt,
            Error{cause.kind, fmt::format("Could not {}: {}{}", action, sentenceOf(cause), outcome)}};
  }
  Error error = pools.stop(cause, action);
  error.message += " Apply again to go on with it.";
  // Stored as the resource, a half-made pool would condemn the healthy one before it.
  return {ground.predecessors.empty() ? report : std::nullopt, error};
}

Result<PoolOutcome> create(const Site& site, const PoolRequest& asked) {
  SNP_LET(ground, lookAround(site.cloud, asked));
  const PoolRequest request = asCreation(asked, ground);
  SNP_LET(cluster, connectTo(site));
  SNP_LET(proposal, proposeCreation(site, *cluster, request, ground, false));
  SNP_TRY(heed(proposal.preview.findings, proposal.action, site.context.reporter));
  site.context.reporter.info(proposal.preview.summary);

  SNP_LET(pools, PoolRun::begin(site, *cluster, request, proposal.preview.summary, Cluster::Scope::nodes));
  Result<std::string> done = "";
  if (ground.adoptee) {
    done = adopt(site, pools, ground.adoptee->pool);
    if (!done) return failWhile("Could not " + proposal.action, done.error());
  } else {
    pools.keepCreating();
    for (const auto& leftover : ground.leftovers) {
      if (auto taken = takeOver(site, pools, leftover.pool); !taken)
        return afterFailure(site, pools, ground, proposal.action, taken.error());
    }
    done = tryToConverge(pools, proposal);
    if (!done) return afterFailure(site, pools, ground, proposal.action, done.error());
  }
  PoolOutcome outcome{reportOf(pools.survey(), request, pools.snapshot())};
  if (outcome.report) outcome.report->lastRollout = *done;
  return outcome;
}

}  // namespace

Result<PoolPreview> previewCreate(const Site& site, const PoolRequest& request) {
  SNP_LET(ground, lookAround(site.cloud, request));
  if (!ground.adoptee && ground.leftovers.empty() && ground.predecessors.empty()) {
    // A first pool needs no look at the cluster, which the preview may not be able to reach yet.
    SNP_LET(findings, checkNewMachines(site.cloud, request.spec, {1, request.spec.size}, true));
    append(findings, ground.findings);
    return PoolPreview{Change::create, true, true, "", findings};
  }
  SNP_LET(cluster, connectTo(site));
  SNP_LET(proposal, proposeCreation(site, *cluster, asCreation(request, ground), ground, true));
  return proposal.preview;
}

PoolOutcome createPool(const Site& site, const PoolRequest& request) {
  auto outcome = create(site, request);
  return outcome ? std::move(*outcome) : PoolOutcome{std::nullopt, outcome.error()};
}

}  // namespace snp
