#include "rollout/preflight.h"

#include <algorithm>

#include "base/text.h"
#include "cloud/backend.h"
#include "model/offers.h"
#include "plan/moving/placeholders.h"
#include "plan/overrides.h"
#include "rollout/permissions.h"
#include "rollout/run.h"

namespace snp {
namespace {

constexpr int mostMinorsBehind = 3;
constexpr Duration detachPatience = 10s;
constexpr Duration rehearsalTime = 15s;
constexpr size_t mostDryRunsAtOnce = 16;

std::vector<DryRunAnswer> rehearse(const Context& context, Cluster& cluster,
                                   const std::vector<DryRun>& writes) {
  std::vector<DryRunAnswer> answers(writes.size());
  const Instant end = context.clock.now() + rehearsalTime;
  cluster.writeSideBySide(writes.size(), mostDryRunsAtOnce, [&](size_t index) {
    answers[index] = cluster.dryRun(writes[index]);
    return context.clock.now() < end && !context.cancellation.requested();
  });
  return answers;
}

// It only serves the estimate, so a record that cannot be read is no error.
std::optional<Duration> lastBootTime(Cluster& cluster, const std::string& lineage) {
  const auto record = lineage.empty() ? std::nullopt : readRecord(cluster, lineage).value_or(std::nullopt);
  return record ? record->bootTime : std::nullopt;
}

Findings checkSkew(const Snapshot& snapshot, const Version& server, const Names& leaving) {
  for (const auto& [name, node] : snapshot.nodes) {
    const auto& kubelet = node.kubeletVersion;
    if (leaving.contains(name) || !kubelet || server.minorNumber - kubelet->minorNumber <= mostMinorsBehind)
      continue;
    return {{codes::versionSkew, "node " + name,
             fmt::format(
                 "it may receive pods, but its kubelet {} is more than {} minor versions behind the control "
                 "plane's {}",
                 kubelet->text(), mostMinorsBehind, server.text()),
             "Upgrade its pool first, or cordon it."}};
  }
  return {};
}

}  // namespace

Result<Preflight> checkMoves(const Context& context, Cluster& cluster, const RolloutSettings& settings,
                             PreflightInput input) {
  context.reporter.status("Checking how each workload will move.");
  SNP_LET(lacking, cluster.lacking(permissionsOfEveryRollout()));
  // Someone who may only read previews a change that someone else will apply.
  if (input.occasion == Occasion::preview)
    input.occasion = mayOnlyRead(lacking) ? Occasion::check : Occasion::apply;
  // Taken before the list: a pod may have gone by the time that a slow reply arrives.
  input.now = context.clock.wallNow();
  auto routing = cluster.load(Cluster::Scope::everything).and_then([&] { return cluster.routing(); });
  if (failedWith(routing, ErrorKind::denied) && input.occasion != Occasion::check) {
    if (!lacking.empty()) return Preflight{checkPermissions(lacking, input.occasion)};
    return Preflight{{permissionsFinding(routing.error().message, input.occasion)}};
  }
  if (!routing) return fail(routing.error());
  const Snapshot& snapshot = cluster.snapshot();
  std::erase_if(input.leaving, [&](const std::string& name) { return !snapshot.nodes.contains(name); });
  input.self = findSelf(snapshot);
  input.cloudDomains = labelDomainsOfClouds();
  input.routing = std::move(*routing);
  input.rehearse = [&](const std::vector<DryRun>& writes) { return rehearse(context, cluster, writes); };
  if (!input.expected.bootTime && input.expected.count > 0)
    input.expected.bootTime = lastBootTime(cluster, input.lineage);
  // Another rollout's old nodes stay in the sum: its new ones, which may not exist yet, will replace them.
  Preflight preflight = runPreflight(snapshot, settings, input);
  // The volume of a pod that has just gone looks the same as one that is stuck.
  if (std::ranges::count(preflight.findings, codes::volumeAttached, &Finding::code) > 0 &&
      context.clock.sleepUnlessCancelled(detachPatience, context.cancellation)) {
    input.now = context.clock.wallNow();
    SNP_TRY(cluster.load(Cluster::Scope::everything));
    std::erase_if(input.leaving, [&](const std::string& name) { return !snapshot.nodes.contains(name); });
    preflight = runPreflight(snapshot, settings, input);
  }
  addBlockersBehindOffers(snapshot, settings, input, preflight.findings);
  SNP_LET(lackingForPods, cluster.lacking(permissionsForPods(preflight)));
  lacking.insert(lacking.end(), lackingForPods.begin(), lackingForPods.end());
  append(preflight.findings, checkPermissions(lacking, input.occasion));
  SNP_LET(server, cluster.version());
  append(preflight.findings, checkSkew(snapshot, server, input.leaving));
  return preflight;
}

Result<Findings> checkNewMachines(Cloud& cloud, const PoolSpec& spec, const ExtraCapacity& extra,
                                  bool preview) {
  SNP_LET(findings, cloud.check(spec, extra));
  if (!spec.version || extra.extraMachines == 0) return findings;
  auto asked = cloud.controlPlaneVersion();
  // The same run may be about to create the cluster.
  if (preview && failedWith(asked, ErrorKind::notFound)) return findings;
  SNP_LET(controlPlane, std::move(asked));
  // A cloud that names only a minor version picks the patch itself.
  const Version wanted{spec.version->majorNumber, spec.version->minorNumber,
                       controlPlane.patch ? spec.version->patch : std::nullopt};
  if (controlPlane.olderThan(wanted)) {
    findings.push_back({codes::versionAhead,
                        "version",
                        fmt::format("{} is above the control plane's {}, which new nodes follow",
                                    spec.version->text(), controlPlane.text()),
                        "Upgrade the cluster first; version: ${cluster.version} does so in the same run.",
                        "version",
                        {},
                        preview ? Occasion::preview : Occasion::apply});
  }
  return findings;
}

Result<ExpectedNodes> expectedNodes(Cloud& cloud, const PoolSpec& spec, const MachineTemplate& former,
                                    int count) {
  ExpectedNodes expected{std::max(count, 0), spec.machines, former, spec.logicalName};
  if (count <= 0) return expected;
  SNP_LET(forecast, cloud.forecast(spec));
  std::ranges::copy(forecast.taints, std::back_inserter(expected.machines.taints));
  expected.forecast = std::move(forecast);
  return expected;
}

Findings checkUnbound(const std::vector<BalancerTarget>& targets, const Pool& pool,
                      const std::string& wayOn) {
  std::vector<std::string> names;
  for (const auto& target : boundTo(targets, pool)) names.push_back(target.name);
  if (names.empty()) return {};
  return {{codes::poolBound, "pool " + pool.name,
           fmt::format("load balancer {} is bound to it, and would lose its traffic with the pool",
                       listSome(names)),
           wayOn, "rollout.strategy"}};
}

Findings checkSameCluster(const Clients& clients, const PoolWithMachines& own, const Snapshot& snapshot) {
  if (!clients.userKubeconfig || !own.isAbsentFrom(snapshot)) return {};
  return {{codes::wrongCluster, "pool " + own.pool.name,
           fmt::format("none of its {} is a node of the cluster that the kubeconfig leads to",
                       counted(std::ssize(own.machines), "machine")),
           "Check the kubeconfig and its current context, or leave it out to have one minted.",
           "kubeconfig"}};
}

Result<Findings> checkCanSeeNodes(const Clients& clients, const Inventory& inventory,
                                  const Snapshot& snapshot) {
  const auto unseen = std::ranges::find_if(inventory.ownPools, [](const PoolWithMachines& own) {
    return !own.isBeingDeleted() && !own.machines.empty();
  });
  if (!clients.userKubeconfig || unseen == inventory.ownPools.end()) return Findings{};
  if (!inventory.nodesOfAllBut("", snapshot).empty()) return Findings{};
  for (const Pool& pool : inventory.allPools) {
    if (inventory.find(pool.id) != nullptr) continue;
    SNP_LET(other, withMachines(clients.cloud, pool));
    if (!other.nodes(snapshot).empty()) return Findings{};
  }
  return Findings{
      {codes::wrongCluster, "pool " + unseen->pool.name,
       "no machine of the cloud's cluster is a node of the cluster that the kubeconfig leads to, so "
       "its nodes may be running pods elsewhere",
       "Check the kubeconfig and its current context. If it is right, the machines have not joined: "
       "leave it out to have one minted, or delete the pool by force.",
       "kubeconfig"}};
}

std::string sentenceOf(const Error& error) {
  const bool complete = error.message.ends_with('.') || error.message.find('\n') != std::string::npos;
  return complete ? error.message : error.message + ".";
}

void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

Result<> reportOrFail(const Findings& findings, const std::string& action, Reporter& reporter) {
  if (const Findings warnings = withSeverity(findings, Severity::warning); !warnings.empty()) {
    reporter.warn(fmt::format("{}:\n{}", counted(std::ssize(warnings), "warning"), describe(warnings)));
  }
  if (blocks(findings)) return fail(refusal(action, findings, reporter));
  return {};
}

Error refusal(const std::string& action, const Findings& findings, const Reporter& reporter) {
  const Findings blockers = withSeverity(findings, Severity::blocker);
  return {ErrorKind::blocked, fmt::format("Cannot {}: {}. Nothing was changed.\n{}", action,
                                          counted(std::ssize(blockers), "blocker"),
                                          describeBlockers(blockers, reporter.frontEnd()))};
}

}  // namespace snp
