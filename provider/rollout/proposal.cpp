#include "rollout/proposal.h"

#include <algorithm>

#include "base/text.h"
#include "plan/arrivals.h"
#include "rollout/checks.h"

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
  return listSome(texts);
}

class Proposer {
 public:
  Proposer(const Site& site, Cluster& cluster, const PoolRequest& request, const Survey& survey, bool preview)
      : site_(site),
        cluster_(cluster),
        request_(request),
        spec_(request.spec),
        survey_(survey),
        yardstick_(request.spec, request.previous),
        abilities_(site.cloud.abilities()),
        preview_(preview) {}

  Result<Proposal> propose() && {
    const Roster* serving =
        survey_.rosters.empty() || !isLive(survey_.rosters.front()) ? nullptr : &survey_.rosters.front();
    proposal_.size =
        spec_.sizeFrom(serving != nullptr ? serving->pool.marks.baseSize.value_or(serving->pool.size) : 0);
    proposal_.action = fmt::format(R"(change pool "{}")", spec_.name);
    for (const auto& roster : survey_.rosters)
      append(findings(), checkSameCluster(site_, roster, snapshot()));
    if (blocks(findings())) return std::move(proposal_);

    const auto keeper = std::ranges::find_if(
        survey_.rosters, [&](const Roster& r) { return isLive(r) && reasons(r).empty(); });
    if (keeper == survey_.rosters.end() || survey_.rosters.size() > 1 || keeper->pool.size > proposal_.size) {
      SNP_LET(targets, site_.cloud.balancers());
      balancers_ = std::move(targets);
    }
    const auto bound =
        std::ranges::find_if(survey_.rosters, [&](const Roster& r) { return isLive(r) && isBound(r); });
    if (serving == nullptr) {
      SNP_TRY(makeFirstPool());
    } else if (keeper != survey_.rosters.end() && (bound == survey_.rosters.end() || bound == keeper)) {
      SNP_TRY(keep(*keeper));
    } else {
      SNP_TRY(replace(bound != survey_.rosters.end() ? *bound : *serving));
    }
    return std::move(proposal_);
  }

 private:
  static bool isLive(const Roster& roster) { return roster.pool.state != PoolState::deleting; }
  bool isBound(const Roster& roster) const { return !boundTo(balancers_, roster.pool).empty(); }
  const Snapshot& snapshot() const { return cluster_.snapshot(); }
  Findings& findings() { return proposal_.preview.findings; }

  // What this cloud cannot mend in place is a reason for a new pool too.
  Differences reasons(const Roster& roster) const {
    const Pool& pool = roster.pool;
    Differences found = yardstick_.reasonsToReplace(roster, snapshot());
    if (!abilities_.cannotRoll.empty() && found.empty()) found = yardstick_.templateGaps(pool);
    if (!abilities_.cannotRoll.empty() && pool.size > proposal_.size) {
      found.push_back(
          {Difference::Part::size, "", std::to_string(proposal_.size), std::to_string(pool.size)});
    }
    if (!abilities_.renames && !isNamedAfter(pool.name, spec_.name)) {
      found.push_back({Difference::Part::name, "", spec_.name, pool.name});
    }
    if (found.empty() && pool.state == PoolState::failed && roster.nodes(snapshot()).empty()) {
      found.push_back({Difference::Part::field, "/state", "running", "failed"});
    }
    return found;
  }

  Result<> checkCloud(const Demand& demand) {
    SNP_LET(found, checkNewMachines(site_.cloud, spec_, demand, preview_));
    append(findings(), found);
    return {};
  }

  Result<> makeFirstPool() {
    proposal_.action = fmt::format(R"(create pool "{}")", spec_.name);
    proposal_.preview = {
        Change::create, true, true,
        fmt::format(R"(Pool "{}" will be created with {}.)", spec_.name, counted(proposal_.size, "node"))};
    return checkCloud({1, proposal_.size});
  }

  Result<> keep(const Roster& keeper) {
    const Pool& pool = keeper.pool;
    PoolPreview& preview = proposal_.preview;
    proposal_.keeperId = pool.id;
    const int growth = proposal_.size - pool.size;
    const Differences drift = yardstick_.drift(keeper, snapshot());
    const bool marked = pool.marks.lineage == request_.lineage && pool.marks.owner == request_.owner &&
                        pool.logicalName == spec_.logicalName &&
                        pool.marks == yardstick_.conformed(pool).marks;
    if (drift.empty() && marked && !survey_.unfinished()) return {};

    preview.change = Change::inPlace;
    preview.poolChanges = pool.id != request_.poolId;
    preview.nodesChange = growth != 0 || survey_.unfinished();
    if (survey_.rosters.size() > 1) {
      preview.summary = fmt::format(R"(The unfinished rollout of pool "{}" will be {}.)", spec_.name,
                                    preview.poolChanges ? "resumed" : "undone");
    } else if (!drift.empty()) {
      preview.summary = fmt::format(R"(Pool "{}" will be changed in place ({}).)", spec_.name, textOf(drift));
    } else if (survey_.unfinished()) {
      preview.summary = fmt::format(R"(The unfinished change of pool "{}" will be cleared up.)", spec_.name);
    }
    if (growth > 0 || !yardstick_.templateGaps(pool).empty()) SNP_TRY(checkCloud({0, std::max(growth, 0)}));

    std::vector<Machine> surplus;
    if (growth < 0) {
      SNP_TRY(cluster_.load(Cluster::Scope::everything));
      surplus =
          chooseSurplus(keeper, proposal_.size, snapshot(), request_.settings, site_.context.clock.wallNow());
    }
    if (survey_.rosters.size() == 1 && surplus.empty()) return {};
    return checkPods(&keeper, surplus);
  }

  Result<> replace(const Roster& roster) {
    proposal_.action = fmt::format(R"(replace pool "{}")", spec_.name);
    const Strategy asked = request_.settings.strategy;
    const bool canRoll = abilities_.cannotRoll.empty();
    if (asked == Strategy::rolling && !canRoll) {
      findings().push_back({Severity::blocker, "cannot-roll", "rollout.strategy",
                            "rolling is not safe here: " + abilities_.cannotRoll, "Use auto or blueGreen.",
                            "rollout.strategy"});
      return {};
    }
    const bool mayChoose = asked == Strategy::automatic && canRoll;
    if (asked == Strategy::rolling) return roll(roster, "");
    if (mayChoose && roster.pool.isRolling()) return roll(roster, ", as the unfinished rollout was");
    if (mayChoose && isBound(roster)) {
      return roll(roster, fmt::format(", since load balancer {} is bound to it",
                                      boundTo(balancers_, roster.pool).front().name));
    }

    SNP_LET(found, checkNewMachines(site_.cloud, spec_, {1, proposal_.size}, preview_));
    const auto limit = std::ranges::find_if(found, [](const Finding& finding) {
      return finding.severity == Severity::blocker && finding.code.starts_with("limit-");
    });
    if (mayChoose && limit != found.end()) {
      return roll(roster, fmt::format(", since a second pool is not to be had ({}: {})", limit->subject,
                                      limit->cause));
    }
    append(findings(), found);
    proposal_.preview.change = Change::blueGreen;
    proposal_.preview.poolChanges = proposal_.preview.nodesChange = true;
    proposal_.preview.summary = fmt::format(
        R"(Pool "{}" will be replaced blue-green ({}): a new pool of {} first, the old one deleted last.)",
        spec_.name, textOf(reasons(roster)), counted(proposal_.size, "node"));
    return checkPods(nullptr, {});
  }

  Result<> roll(const Roster& roster, const std::string& why) {
    const int surge = surgeOf(request_.settings, proposal_.size);
    const int unavailable = unavailableOf(request_.settings, proposal_.size);
    const std::vector<Machine> outdated = yardstick_.outdated(roster, snapshot());
    proposal_.keeperId = roster.pool.id;
    proposal_.preview.change = Change::rolling;
    proposal_.preview.poolChanges = roster.pool.id != request_.poolId;
    proposal_.preview.nodesChange = true;
    proposal_.preview.summary = fmt::format(
        R"({} of pool "{}" will be replaced ({}) by rolling, {} at a time{}.)",
        counted(std::ssize(outdated), "node"), spec_.name, textOf(reasons(roster)), surge + unavailable, why);

    const int peak = std::min(proposal_.size + surge, proposal_.size + static_cast<int>(outdated.size()));
    SNP_TRY(checkCloud({0, std::max(0, peak - roster.pool.size)}));
    // With no surge the cloud has no limit to check, but the version still matters.
    if (peak <= roster.pool.size && !blocks(findings())) {
      SNP_LET(found, checkNewMachines(site_.cloud, spec_, {0, 1}, preview_));
      std::ranges::copy_if(found, std::back_inserter(findings()),
                           [](const Finding& f) { return f.code == "version-ahead"; });
    }
    SNP_TRY(checkPods(&roster, outdated));
    if (unavailable == 0 || blocks(findings())) return {};

    // The first batch takes away more machines than it adds, so its pods must fit on the rest.
    const auto batch = chooseBatch(outdated, surge + unavailable, snapshot(), request_.settings,
                                   site_.context.clock.wallNow(), true);
    // What an earlier run added and is still starting is judged as the node that it will be.
    std::vector<Machine> starting = roster.machines;
    std::erase_if(starting, [&](const Machine& machine) {
      const Node* node = nodeOf(snapshot(), machine);
      return (node != nullptr && node->ready) || yardstick_.flawOf(roster, machine, snapshot());
    });
    const int toCome = std::max(0, peak - roster.pool.size) + static_cast<int>(starting.size());
    SNP_LET(expected, expectedNodes(site_.cloud, spec_, roster.pool.machines, toCome));
    const PreflightInput input{request_.lineage,
                               nodesOf(snapshot(), batch),
                               nodesOf(snapshot(), starting),
                               expected,
                               false,
                               {},
                               {},
                               site_.context.clock.wallNow()};
    append(findings(),
           withSeverity(runPreflight(snapshot(), request_.settings, input).findings, Severity::blocker));
    return {};
  }

  // Every pool but the keeper goes, and so do the keeper's `going` machines.
  Result<> checkPods(const Roster* keeper, const std::vector<Machine>& going) {
    proposal_.movesPods = true;
    PreflightInput input{request_.lineage, nodesOf(snapshot(), going)};
    for (const auto& roster : survey_.rosters) {
      if (&roster == keeper) continue;
      input.leaving.merge(roster.allNodes(snapshot()));
      append(findings(), checkUnbound(balancers_, roster.pool,
                                      abilities_.cannotRoll.empty()
                                          ? "Set rollout.strategy to auto or rolling, which keeps the pool."
                                          : "Unbind it first."));
    }
    int staying = 0;
    if (keeper != nullptr) {
      input.balancers = boundTo(balancers_, keeper->pool);
      for (const auto& name : keeper->nodes(snapshot())) {
        // One that is still starting is judged as the node that it will be.
        if (input.leaving.contains(name)) continue;
        if (!isStarting(snapshot().nodes.at(name))) {
          ++staying;
        } else {
          input.unusable.insert(name);
        }
      }
    }
    // What cannot be made cannot be imagined either.
    const bool unknownMachines = std::ranges::any_of(findings(), [](const Finding& f) {
      return f.severity == Severity::blocker && f.input.find("instanceType") != std::string::npos &&
             !f.code.starts_with("limit-");
    });
    auto expected =
        expectedNodes(site_.cloud, spec_, survey_.rosters.front().pool.machines, proposal_.size - staying);
    if (unknownMachines || (!expected && blocks(findings()))) return {};
    if (!expected) return fail(expected.error());
    input.expected = std::move(*expected);
    input.mayGrow = spec_.maxSize.value_or(0) > proposal_.size;

    SNP_LET(preflight, checkMoves(site_.context, cluster_, request_.settings, std::move(input)));
    append(findings(), preflight.findings);
    proposal_.preview.summary += "\n" + preflight.summary();
    return {};
  }

  const Site& site_;
  Cluster& cluster_;
  const PoolRequest& request_;
  const PoolSpec& spec_;
  const Survey& survey_;
  Yardstick yardstick_;
  CloudAbilities abilities_;
  bool preview_;
  std::vector<BalancerTarget> balancers_;
  Proposal proposal_;
};

}  // namespace

Result<Proposal> propose(const Site& site, Cluster& cluster, const PoolRequest& request, const Survey& survey,
                         bool preview) {
  return Proposer(site, cluster, request, survey, preview).propose();
}

int surgeOf(const RolloutSettings& settings, int size) {
  return settings.maxSurge.roundedUp(size);
}

int unavailableOf(const RolloutSettings& settings, int size) {
  return std::max(settings.maxUnavailable.roundedDown(size), surgeOf(settings, size) == 0 ? 1 : 0);
}

}  // namespace snp
