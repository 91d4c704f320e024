// What the run would wait for before new nodes take pods, and before old ones go.
#include <algorithm>

#include "base/text.h"
#include "plan/moving/index/pod_history.h"
#include "plan/pools/node_readiness.h"
#include "plan/preflight/analysis.h"
#include "plan/removal/attached_volumes.h"
#include "plan/scheduling/fit.h"

namespace snp::preflight {
namespace {

std::vector<const Workload*> daemonSetsAwaitedOn(const Analysis& analysis, const Node& node) {
  std::vector<const Workload*> awaited;
  for (const auto& [uid, workload] : analysis.workloads) {
    const Controller* controller = workload.controller;
    if (workload.traits.perNode && controller != nullptr && shouldRunOn(*controller->podSpec, node) &&
        isAwaited(analysis.snapshot, *controller, workload.pods, {},
                  {analysis.settings, analysis.input.leaving}))
      awaited.push_back(&workload);
  }
  return awaited;
}

void checkRoomFor(Analysis& analysis, const std::vector<const Workload*>& daemonSets, const Node& node) {
  Resources needed{{"pods", std::ssize(daemonSets)}};
  for (const Workload* daemonSet : daemonSets) {
    for (const auto& [name, amount] : daemonSet->controller->podSpec->requests) needed[name] += amount;
  }
  for (const auto& [name, amount] : needed) {
    const int64_t* offered = lookUp(node.allocatable, name);
    if (offered == nullptr || amount <= *offered) continue;
    analysis.findings.push_back(
        {codes::noRoom, "the DaemonSets",
         fmt::format("they request {} of {} on each node, and a new node offers {}",
                     formatQuantity(name, amount), name, formatQuantity(name, *offered)),
         "Choose larger nodes, or lower the requests."});
  }
}

// A new node gets the latest template, which the old nodes' ready pods say nothing about.
void checkUpdateOf(Analysis& analysis, const Workload& daemonSet) {
  const auto newest = std::ranges::max_element(daemonSet.pods, {}, &Pod::createdAt);
  if (!daemonSet.controller->updating || !analysis.isStuck(**newest)) return;
  analysis.report(
      daemonSet,
      findingOn(
          daemonSet, {}, codes::stuckUpdate,
          fmt::format(
              "it is stuck in an update ({}: {}), and new nodes take no pods until its pod is ready on them",
              (*newest)->name, (*newest)->reason()),
          "Finish or undo the update first."));
}

void checkStartUpTaints(Analysis& analysis) {
  const ExpectedNodes& expected = analysis.input.expected;
  for (const Taint& taint : expected.machines.taints) {
    if (!taint.keepsPodsOff() || !namesStartUp(taint)) continue;
    const bool hasRemover = std::ranges::any_of(analysis.snapshot.controllers, [&](const auto& entry) {
      return entry.second.traits.perNode && entry.second.podSpec->tolerates(taint);
    });
    if (hasRemover || std::ranges::count(expected.former.taints, taint) > 0) continue;
    analysis.findings.push_back({codes::startUpTaint, "taint " + taint.text(),
                                 "new nodes take no pods until it is removed, and no DaemonSet tolerates it",
                                 "Install what removes it first, or drop it from the pool.", "taints"});
  }
}

void checkAttachedVolumes(Analysis& analysis) {
  constexpr Duration usualDetach = 2min;
  if (analysis.underWay) return;
  Names nodes = analysis.input.leaving;
  std::erase_if(nodes, [&](const std::string& name) { return !analysis.snapshot.nodes.contains(name); });
  std::string error;
  for (const auto& [name, attachment] : analysis.snapshot.attachments) {
    if (!nodes.contains(attachment.node)) continue;
    if (!attachment.detachError.empty()) error = ": " + attachment.detachError;
    const auto& since = attachment.detachingSince;
    const bool isOnItsWay =
        since && analysis.input.now - *since < usualDetach && attachment.detachError.empty();
    if (isOnItsWay) nodes.erase(attachment.node);
  }
  const auto volume = whyVolumesRemain(analysis.snapshot, nodes);
  if (!volume) return;
  analysis.findings.push_back(
      {codes::volumeAttached, "the old nodes",
       fmt::format("they would wait for {}, which no pod there uses{}", *volume, error),
       "Fix its CSI driver, until `kubectl get volumeattachments` no longer lists it."});
}

}  // namespace

void checkNodeWaits(Analysis& analysis) {
  checkAttachedVolumes(analysis);
  if (analysis.input.expected.count == 0 || analysis.newNodes.empty()) return;
  const Node& node = analysis.newNodes.back();
  const auto daemonSets = daemonSetsAwaitedOn(analysis, node);
  if (analysis.input.expected.forecast) checkRoomFor(analysis, daemonSets, node);
  for (const Workload* daemonSet : daemonSets) checkUpdateOf(analysis, *daemonSet);
  checkStartUpTaints(analysis);
}

}  // namespace snp::preflight
