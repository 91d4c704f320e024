#include "rollout/survey.h"

#include <algorithm>

namespace snp {

const Roster* Survey::find(const std::string& poolId) const {
  const auto found = std::ranges::find(rosters, poolId, [](const Roster& roster) { return roster.pool.id; });
  return found == rosters.end() ? nullptr : &*found;
}

bool Survey::unfinished() const {
  return rosters.size() > 1 || (!rosters.empty() && rosters.front().pool.marks.stage != Stage::finished);
}

bool Survey::sameAs(const Survey& other) const {
  return std::ranges::equal(rosters, other.rosters, [](const Roster& a, const Roster& b) {
    return std::tie(a.pool.id, a.pool.marks, a.pool.size, a.pool.machines) ==
               std::tie(b.pool.id, b.pool.marks, b.pool.size, b.pool.machines) &&
           (a.pool.state == PoolState::deleting) == (b.pool.state == PoolState::deleting);
  });
}

Result<Roster> rosterOf(Cloud& cloud, const Pool& pool) {
  auto machines = cloud.machines(pool);
  if (pool.state == PoolState::deleting && failedWith(machines, ErrorKind::notFound)) return Roster{pool};
  if (!machines)
    return failWhile(fmt::format("cannot list the machines of pool {}", pool.name), machines.error());
  std::erase_if(*machines, [](const Machine& machine) { return machine.leaving; });
  return Roster{pool, std::move(*machines)};
}

Result<Survey> survey(Cloud& cloud, const PoolRequest& request) {
  SNP_LET(pools, cloud.pools());
  return survey(cloud, request, std::move(pools));
}

Result<std::unique_ptr<Cluster>> connectTo(const Site& site) {
  SNP_LET(cluster, site.connectCluster());
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  return std::move(cluster);
}

Result<Survey> survey(Cloud& cloud, const PoolRequest& request, std::vector<Pool> allPools) {
  Survey found{{}, std::move(allPools)};
  for (const auto& pool : found.allPools) {
    const bool unmarked = pool.marks.lineage.empty() || request.lineage.empty();
    if (unmarked ? pool.id != request.poolId : pool.marks.lineage != request.lineage) continue;
    SNP_LET(roster, rosterOf(cloud, pool));
    found.rosters.push_back(std::move(roster));
  }
  std::ranges::stable_sort(found.rosters, {}, [&](const Roster& roster) {
    const Pool& pool = roster.pool;
    return std::tuple(pool.state == PoolState::deleting, pool.id != request.poolId,
                      pool.marks.stage == Stage::incoming);
  });
  return found;
}

std::optional<PoolReport> reportOf(const Survey& survey, const PoolRequest& request,
                                   const Snapshot& snapshot) {
  if (survey.rosters.empty()) return std::nullopt;
  const Roster& roster = survey.rosters.front();
  PoolReport report{roster.pool};
  for (const auto& name : roster.nodes(snapshot)) {
    report.nodes.push_back(name);
    const auto& version = snapshot.nodes.at(name).kubeletVersion;
    if (version && (!report.kubeletVersion || version->olderThan(*report.kubeletVersion)))
      report.kubeletVersion = version;
  }
  report.unfinished = survey.unfinished();
  // Half-way through, a pool differs from every spec, and the next run knows why.
  if (!report.unfinished) report.drift = Yardstick(request.spec, request.previous).drift(roster, snapshot);
  return report;
}

std::vector<BalancerTarget> boundTo(const std::vector<BalancerTarget>& targets, const Pool& pool) {
  std::vector<BalancerTarget> bound;
  std::ranges::copy_if(targets, std::back_inserter(bound),
                       [&](const auto& target) { return target.poolId == pool.id; });
  return bound;
}

std::vector<BalancerPort> portsOf(const std::vector<BalancerTarget>& targets,
                                  const std::vector<Roster>& rosters, const Snapshot& snapshot) {
  std::vector<BalancerPort> ports;
  for (const auto& target : targets) {
    BalancerPort& port =
        ports.emplace_back(BalancerPort{target.name, target.address, target.nodePorts, target.detection});
    for (const auto& roster : rosters) {
      if (roster.pool.id != target.poolId) continue;
      for (const auto& machine : roster.machines) {
        const Node* node = nodeOf(snapshot, machine);
        if (node == nullptr) continue;
        port.members.insert(node->name);
        const auto health = target.healthy.find(machine.address);
        if (health != target.healthy.end() && health->second) port.healthy.insert(node->name);
      }
    }
  }
  return ports;
}

}  // namespace snp
