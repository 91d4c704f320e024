#include "rollout/proposal.h"

#include <algorithm>

#include "base/text.h"
#include "cloud/backend.h"
#include "cloud/cloud_findings.h"
#include "plan/pools/batches.h"
#include "plan/pools/lost_settings.h"
#include "plan/pools/names.h"
#include "plan/pools/node_readiness.h"
#include "rollout/preflight.h"
#include "rollout/rolling_across_pools.h"
#include "rollout/turns.h"

namespace snp {
namespace {

std::string textOf(const Differences& reasons) {
  std::vector<std::string> texts;
  for (const auto& reason : reasons) {
    const char* absent = reason.part == Difference::Part::field ? "default" : "none";
    texts.push_back(reason.declared || reason.found
                        ? fmt::format("{} {} -> {}", reason.subject(), reason.found.value_or(absent),
                                      reason.declared.value_or(absent))
                        : reason.text());
  }
  constexpr size_t mostReasons = 20;
  return listSome(texts, mostReasons);
}

class Proposer {
 public:
  Proposer(const Clients& clients, Cluster& cluster, const PoolRequest& request, const Inventory& inventory,
           bool preview, const Record& record)
      : clients_(clients),
        cluster_(cluster),
        request_(request),
        spec_(specForNewNodes(request, inventory)),
        inventory_(inventory),
        comparer_(request.spec, request.previous),
        abilities_(clients.cloud.abilities()),
        preview_(preview),
        change_(record.changeAsAsked().value_or(Change{})) {
    proposal_.next = nextOf(record, request, inventory, clients.context.clock.wallNow());
  }

  Result<Proposal> propose() && {
    const PoolWithMachines* serving = inventory_.serving();
    proposal_.size = inventory_.sizeFor(spec_);
    proposal_.action = fmt::format(R"(change pool "{}")", spec_.name);
    for (const auto& own : inventory_.ownPools)
      append(findings(), checkSameCluster(clients_, own, snapshot()));
    if (blocks(findings())) return std::move(proposal_);

    const auto kept =
        std::ranges::find_if(inventory_.ownPools, [&](const PoolWithMachines& own) { return canKeep(own); });
    if (kept == inventory_.ownPools.end() || inventory_.ownPools.size() > 1 ||
        kept->pool.size > proposal_.size) {
      SNP_LET(targets, clients_.cloud.balancers());
      balancers_ = std::move(targets);
    }
    const auto bound = std::ranges::find_if(
        inventory_.ownPools, [&](const PoolWithMachines& r) { return r.canStay() && isBound(r); });
    if (serving == nullptr) {
      SNP_TRY(makeFirstPool());
    } else if (kept != inventory_.ownPools.end() && (bound == inventory_.ownPools.end() || bound == kept)) {
      SNP_TRY(keep(*kept));
    } else {
      SNP_TRY(replace(bound != inventory_.ownPools.end() ? *bound : *serving));
    }
    // The way back is closed if the old pool cannot stay, as when it is of the wrong size.
    if (proposal_.next == Next::goBack && proposal_.keptId != request_.poolId)
      proposal_.next = Next::supersede;
    if (proposal_.next == Next::refuse && proposal_.movesPods)
      findings().push_back(needsPromotion(change_, spec_.name));
    return std::move(proposal_);
  }

 private:
  bool isBound(const PoolWithMachines& own) const { return !boundTo(balancers_, own.pool).empty(); }
  const Snapshot& snapshot() const { return cluster_.snapshot(); }
  Findings& findings() { return proposal_.preview.findings; }

  // Single nodes of a new pool can be replaced within it.
  bool canKeep(const PoolWithMachines& own) const {
    const Differences found = reasons(own);
    const bool isNew = own.pool.marks.stage == Stage::incoming && inventory_.ownPools.size() > 1;
    const bool canRoll = abilities_.cannotRoll.empty();
    return own.canStay() &&
           (found.empty() || (isNew && canRoll && std::ranges::all_of(found, &Difference::isExpiry)));
  }

  // The pool that a change has tested, or returns to, stays whatever has become of its size meanwhile.
  bool mayHaveAnySize(const Pool& pool) const {
    if (inventory_.ownPools.size() == 1) return false;
    if (proposal_.next == Next::goOn) return pool.id == change_.newPoolId;
    const bool isSizeEdited = request_.previous && targetOf(*request_.previous) != targetOf(request_.spec);
    return proposal_.next == Next::goBack && pool.id == request_.poolId && !isSizeEdited;
  }

  // What this cloud cannot fix in place is a reason for a new pool too.
  Differences reasons(const PoolWithMachines& own) const {
    const Pool& pool = own.pool;
    Differences found = comparer_.reasonsToReplace(own, snapshot());
    if (!abilities_.editsPools && found.empty()) found = comparer_.templateGaps(pool);
    if (!abilities_.cannotRoll.empty() && pool.size > proposal_.size && !mayHaveAnySize(pool)) {
      found.push_back(
          {Difference::Part::size, "", std::to_string(proposal_.size), std::to_string(pool.size)});
    }
    if (!abilities_.editsPools && !isNamedAfter(pool.name, spec_.name)) {
      found.push_back({Difference::Part::name, "", spec_.name, pool.name});
    }
    if (found.empty() && pool.state == PoolState::failed && own.nodes(snapshot()).empty()) {
      found.push_back({Difference::Part::field, "/state", "running", "failed"});
    }
    return found;
  }

  // Quota that other pools' runs hold for now is no obstacle: this one waits for its turn.
  Result<Findings> askCloud(const ExtraCapacity& extra) {
    SNP_LET(found, checkNewMachines(clients_.cloud, spec_, extra, preview_));
    proposal_.preview.extraMachines = extra.extraMachines;
    const Loan loan = quotaOnLoan(clients_.context, inventory_, snapshot(), request_.lineage);
    if (loan.machines == 0 || !exceedsQuota(found)) return std::move(found);
    SNP_LET(afterLoan, clients_.cloud.check(
                           spec_, {extra.extraPools, std::max(0, extra.extraMachines - loan.machines)}));
    if (exceedsQuota(afterLoan)) return std::move(found);
    std::erase_if(found, [](const Finding& finding) { return finding.code == codes::limitQuota; });
    found.push_back(takesTurnsWith(spec_.name, loan.pools));
    return std::move(found);
  }

  Result<> checkCloud(const ExtraCapacity& extra) {
    proposal_.addsMachines = extra.extraMachines > 0;
    SNP_LET(found, askCloud(extra));
    append(findings(), found);
    return {};
  }

  Result<> makeFirstPool() {
    proposal_.action = fmt::format(R"(create pool "{}")", spec_.name);
    proposal_.preview = {
        ChangeKind::create, true, true,
        fmt::format(R"(Pool "{}" will be created with {}.)", spec_.name, counted(proposal_.size, "node"))};
    return checkCloud({1, proposal_.size});
  }

  Result<> keep(const PoolWithMachines& kept) {
    const Pool& pool = kept.pool;
    PoolPreview& preview = proposal_.preview;
    proposal_.keptId = pool.id;
    if (!abilities_.cannotRoll.empty()) proposal_.size = std::max(proposal_.size, pool.size);
    const int growth = proposal_.size - pool.size;
    const std::vector<Machine> expired = comparer_.outdated(kept, snapshot());
    const Differences drift = comparer_.drift(kept, snapshot());
    const bool marked = pool.marks.lineage == request_.lineage && pool.marks.owner == request_.owner &&
                        pool.logicalName == spec_.logicalName &&
                        pool.marks == comparer_.conformed(pool).marks;
    if (drift.empty() && marked && !inventory_.unfinished()) return {};

    preview.change = ChangeKind::inPlace;
    preview.poolChanges = pool.id != request_.poolId;
    preview.nodesChange = growth != 0 || inventory_.unfinished();
    if (inventory_.ownPools.size() > 1) {
      preview.summary = fmt::format(R"(The unfinished rollout of pool "{}" will be {}.)", spec_.name,
                                    preview.poolChanges ? "resumed" : "undone");
      if (!expired.empty()) {
        preview.summary += fmt::format(" {} of the new pool will be replaced first ({}).",
                                       counted(std::ssize(expired), "node"), textOf(reasons(kept)));
      }
    } else if (!drift.empty()) {
      preview.summary = fmt::format(R"(Pool "{}" will be changed in place ({}).)", spec_.name, textOf(drift));
    } else if (kept.labelsLost) {
      preview.summary = fmt::format(R"(Pool "{}" will get safenodepool's labels back.)", spec_.name);
    } else if (inventory_.unfinished()) {
      preview.summary = fmt::format(R"(The unfinished change of pool "{}" will be cleared up.)", spec_.name);
    }
    const int room =
        isRollingAcrossPools(inventory_, abilities_, request_.settings.strategy)
            ? proposal_.size + surgeOf(request_.settings, proposal_.size) - inventory_.machineCount()
            : growth;
    const int added = std::max(std::min(growth, room), 0) + (expired.empty() ? 0 : 1);
    if (added > 0 || !comparer_.templateGaps(pool).empty()) SNP_TRY(checkCloud({0, added}));

    std::vector<Machine> surplus = expired;
    if (growth < 0 && expired.empty()) {
      SNP_TRY(cluster_.load(Cluster::Scope::everything));
      surplus = chooseSurplus(kept, proposal_.size, snapshot(), request_.settings,
                              clients_.context.clock.wallNow());
    }
    if (inventory_.ownPools.size() == 1 && surplus.empty()) return {};
    return checkPods(&kept, surplus);
  }

  bool onlySomeNodesGo(const PoolWithMachines& own) const {
    return inventory_.ownPools.size() == 1 && std::ranges::all_of(reasons(own), &Difference::isExpiry);
  }

  Result<> replace(const PoolWithMachines& own) {
    proposal_.action = fmt::format(R"(replace pool "{}")", spec_.name);
    const Strategy asked = request_.settings.strategy;
    const bool canRoll = abilities_.cannotRoll.empty();
    if (asked == Strategy::rolling && !canRoll) {
      findings().push_back({codes::cannotRoll, "rollout.strategy",
                            "rolling is not safe here: " + abilities_.cannotRoll, "Use auto or blueGreen.",
                            "rollout.strategy"});
      return {};
    }
    const bool mayChoose = asked == Strategy::automatic && canRoll;
    // The other nodes are as declared, so they stay whatever the strategy.
    if (asked == Strategy::rolling || (canRoll && onlySomeNodesGo(own))) return roll(own, "");
    if (mayChoose && (own.pool.isRolling() || own.pool.marks.baseSize))
      return roll(own, ", as the unfinished rollout was");
    if (mayChoose && isBound(own)) {
      return roll(own, fmt::format(", since load balancer {} is bound to it",
                                   boundTo(balancers_, own.pool).front().name));
    }

    SNP_LET(found, askCloud({1, proposal_.size}));
    const auto limit = std::ranges::find_if(found, exceedsCloudLimit);
    if (mayChoose && limit != found.end()) {
      return roll(
          own, fmt::format(", since a second pool is not to be had ({}: {})", limit->subject, limit->cause));
    }
    append(findings(), found);
    append(findings(), checkUnnamedSettings(own.pool, request_.spec, request_.previous, Succession::newPool));
    proposal_.preview.change = ChangeKind::blueGreen;
    proposal_.preview.poolChanges = proposal_.preview.nodesChange = true;
    proposal_.preview.summary = fmt::format(
        R"(Pool "{}" will be replaced blue-green ({}): a new pool of {} first, the old one deleted last.)",
        spec_.name, textOf(reasons(own)), counted(proposal_.size, "node"));
    return checkPods(nullptr, {});
  }

  Result<> roll(const PoolWithMachines& own, const std::string& why) {
    const int surge = surgeOf(request_.settings, proposal_.size);
    const int unavailable = unavailableOf(request_.settings, proposal_.size);
    const bool keepsPool = abilities_.editsPools || onlySomeNodesGo(own);
    const std::vector<Machine> outdated =
        keepsPool ? comparer_.outdated(own, snapshot()) : inventory_.machinesOfAllBut("");
    const int present = keepsPool ? own.pool.size : inventory_.machineCount();
    if (keepsPool) proposal_.keptId = own.pool.id;
    append(findings(), checkUnnamedSettings(own.pool, request_.spec, request_.previous,
                                            keepsPool ? Succession::samePool : Succession::newPool));
    proposal_.preview.change = ChangeKind::rolling;
    proposal_.preview.poolChanges = proposal_.keptId != request_.poolId;
    proposal_.preview.nodesChange = true;
    proposal_.preview.summary =
        fmt::format(R"({} of pool "{}" will be replaced ({}) by rolling{}, {} at a time{}.)",
                    counted(std::ssize(outdated), "node"), spec_.name, textOf(reasons(own)),
                    keepsPool ? "" : " into a new pool", surge + unavailable, why);

    const int peak = std::min(proposal_.size + surge, proposal_.size + static_cast<int>(outdated.size()));
    const int added = std::max(0, peak - present);
    SNP_TRY(checkCloud({keepsPool ? 0 : 1, added}));
    // With no surge the cloud has no limit to check, but the version still matters.
    if (added == 0 && !blocks(findings())) {
      SNP_LET(found, checkNewMachines(clients_.cloud, spec_, {0, 1}, preview_));
      std::ranges::copy_if(found, std::back_inserter(findings()),
                           [](const Finding& f) { return f.code == codes::versionAhead; });
    }
    const int atOnce = std::max(1, surge + unavailable);
    const int batches = (static_cast<int>(outdated.size()) + atOnce - 1) / atOnce;
    SNP_TRY(checkPods(keepsPool ? &own : nullptr, outdated, batches));
    const int removed = std::max(atOnce, present - proposal_.size + unavailable);
    const bool cannotGoOn =
        std::ranges::any_of(findings(), [](const Finding& found) { return found.blocks() && !found.offer; });
    if (cannotGoOn || (unavailable == 0 && present <= proposal_.size)) return {};
    return checkFirstBatch(
        own,
        chooseBatch(outdated, removed, snapshot(), request_.settings, clients_.context.clock.wallNow(), true),
        added);
  }

  // For one that takes away more machines than it adds, so that its pods must fit on the rest.
  Result<> checkFirstBatch(const PoolWithMachines& own, const std::vector<Machine>& batch, int added) {
    // What an earlier run added and is still starting is judged as the node that it will be.
    const NodeFinder finder(snapshot());
    std::vector<Machine> starting = own.machines;
    std::erase_if(starting, [&](const Machine& machine) {
      const Node* node = finder.nodeOf(machine);
      return (node != nullptr && node->ready) || comparer_.flawOf(own, machine, finder);
    });
    const int toCome = added + static_cast<int>(starting.size());
    SNP_LET(expected, expectedNodes(clients_.cloud, spec_, own.pool.machines, toCome));
    PreflightInput input{request_.lineage,
                         nodesOf(snapshot(), batch),
                         nodesOf(snapshot(), starting),
                         expected,
                         spec_.maxSize.value_or(0) > proposal_.size,
                         {},
                         {},
                         clients_.context.clock.wallNow()};
    input.cloudDomains = labelDomainsOfClouds();
    for (Finding& found : runPreflight(snapshot(), request_.settings, input).findings) {
      const bool isAboutRoom = found.code == codes::noFit || found.code == codes::noRoom ||
                               found.code == codes::tightRoom || found.code == codes::mayNotFit;
      const bool isKnown = std::ranges::any_of(findings(), [&](const Finding& known) {
        return known.code == found.code && known.subject == found.subject;
      });
      // With less room, a lone pod may have to stop first.
      if (isKnown || !(isAboutRoom || found.code == codes::gap)) continue;
      if (isAboutRoom) {
        found.wayOn =
            "The first batch removes more nodes than it adds. Raise rollout.maxSurge, set "
            "rollout.maxUnavailable to 0, or lower size in a later run.";
        found.offer.reset();
      }
      findings().push_back(std::move(found));
    }
    return {};
  }

  // Every pool but the kept pool goes, and so do the kept pool's `going` machines.
  Result<> checkPods(const PoolWithMachines* kept, const std::vector<Machine>& going, int batches = 1) {
    proposal_.movesPods = true;
    PreflightInput input{request_.lineage, nodesOf(snapshot(), going)};
    for (const auto& own : inventory_.ownPools) {
      if (&own == kept) continue;
      input.leaving.merge(own.allNodes(snapshot()));
      append(findings(), checkUnbound(balancers_, own.pool,
                                      abilities_.cannotRoll.empty()
                                          ? "Set rollout.strategy to auto or rolling, which keeps the pool."
                                          : "Unbind it first."));
    }
    int staying = 0;
    if (kept != nullptr) {
      input.balancers = boundTo(balancers_, kept->pool);
      for (const auto& name : kept->nodes(snapshot())) {
        // One that is still starting is judged as the node that it will be.
        if (input.leaving.contains(name)) continue;
        if (!isStarting(snapshot().nodes.at(name))) {
          ++staying;
        } else {
          input.unusable.insert(name);
        }
      }
    }
    const bool unknownMachines = std::ranges::any_of(findings(), rejectsMachineType);
    auto expected = expectedNodes(clients_.cloud, spec_, inventory_.ownPools.front().pool.machines,
                                  proposal_.size - staying);
    if (unknownMachines || (!expected && blocks(findings()))) return {};
    if (!expected) return fail(expected.error());
    input.expected = std::move(*expected);
    input.goingBack = kept != nullptr && kept->pool.id == request_.poolId && going.empty();
    input.batches = batches;
    // With no stored change, only the pools tell.
    if (input.goingBack) proposal_.next = Next::goBack;
    if (input.expected.count > 0 || proposal_.preview.poolChanges)
      proposal_.oldNodes = static_cast<int>(input.leaving.size());
    input.mayGrow = spec_.maxSize.value_or(0) > proposal_.size;
    input.occasion = preview_ ? Occasion::preview : Occasion::apply;

    SNP_LET(preflight, checkMoves(clients_.context, cluster_, request_.settings, std::move(input)));
    append(findings(), preflight.findings);
    proposal_.preview.summary += "\n" + preflight.summary();
    proposal_.preview.plan = std::move(preflight.plan);
    return {};
  }

  const Clients& clients_;
  Cluster& cluster_;
  const PoolRequest& request_;
  PoolSpec spec_;
  const Inventory& inventory_;
  SpecComparer comparer_;
  CloudAbilities abilities_;
  bool preview_;
  Change change_;

  std::vector<BalancerTarget> balancers_;
  Proposal proposal_;
};

}  // namespace

Result<Proposal> propose(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                         const Inventory& inventory, bool preview, const Record& record) {
  return Proposer(clients, cluster, request, inventory, preview, record).propose();
}

}  // namespace snp
