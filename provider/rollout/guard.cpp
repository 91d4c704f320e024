#include "rollout/guard.h"

#include <algorithm>

#include "base/text.h"
#include "plan/removal/daemon_pods.h"
#include "plan/removal/last_nodes.h"
#include "plan/removal/local_data.h"
#include "rollout/pool_lifecycle.h"
#include "rollout/preflight.h"
#include "rollout/run.h"
#include "rollout/steering/preview.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

// Adds the record's selectors to the request.
Result<std::optional<Record>> recall(Cluster& cluster, MoveRequest& request) {
  SNP_LET(record, readRecord(cluster, request.lineage));
  Route known = record ? MoveNotes::of(*record).route : Route{};
  if (known.to) known.from.push_back(*known.to);
  auto& from = request.route.from;
  for (const auto& selector : known.from) {
    if (std::ranges::find(from, selector.text(), &Selector::text) == from.end()) from.push_back(selector);
  }
  const std::string present = request.route.to ? request.route.to->text() : "";
  std::erase_if(from, [&](const Selector& selector) { return selector.text() == present; });
  return std::move(record);
}

// The selectors that other guards of the cluster have now.
Result<Names> selectorsOfOtherGuards(Cluster& cluster, const std::string& lineage) {
  SNP_LET(documents, cluster.listDocuments());
  Names selectors;
  for (const Document& document : documents) {
    const auto record = decodeRecord(document);
    if (record && record->lineage != lineage && record->lineage.starts_with(guardPrefix) &&
        lastRunFinished(*record))
      selectors.insert(valueOf(record->location, "to"));
  }
  return selectors;
}

Error refusalToUnguard(const Context& context, const MoveRequest& request, const Names& workloads) {
  return {ErrorKind::blocked, fmt::format("Cannot delete guard \"{}\": its nodes still run {}, and their "
                                          "pool may be deleted next. Nothing was changed.\n"
                                          "If the pool is to go, apply `onDelete: drain` first, which moves "
                                          "the pods to the nodes that remain.\n"
                                          "If only the guard is to go, apply `onDelete: force` first.\n{}",
                                          request.name, listSome({workloads.begin(), workloads.end()}),
                                          howToStopPods(context.reporter))};
}

Result<> stopGuardedPods(const Context& context, Cluster& cluster, const MoveRequest& request) {
  Record identity{request.lineage, request.name, request.owner, "", MoveNotes{request.route}.toLocation()};
  identity.secrets = request.secrets;
  SNP_LET(run, Run::begin(context, cluster, request.settings, identity,
                          "Stopping the pods, since no node will remain."));
  SNP_TRY(cluster.follow());
  const Names nodes = request.route.sources(cluster.snapshot());
  SNP_TRY(run->mark(nodes, [](const Node&, NodeMarks& marks) { marks.leaving = true; }));
  SNP_TRY(stopPodsOn(*run, nodes));
  return run->journal().end(Ending::finished, "Stopped the pods.");
}

}  // namespace

Result<Preflight> previewGuard(const Context& context, Cluster& cluster, MoveRequest request) {
  SNP_TRY(recall(cluster, request));
  request.occasion = Occasion::preview;
  SNP_LET(preflight, previewMove(context, cluster, request));
  if (request.route.sources(cluster.snapshot()).empty()) return std::move(preflight);
  append(preflight.findings, checkWindow(request.settings, context.clock.wallNow()));
  append(preflight.findings, tryChecks(context, cluster, request.settings));
  return std::move(preflight);
}

Result<bool> guardHasWork(Cluster& cluster, MoveRequest request) {
  SNP_LET(record, recall(cluster, request));
  if (record && !lastRunFinished(*record)) return true;
  if (request.route.from.empty()) return false;
  SNP_TRY(cluster.load(Cluster::Scope::nodes));
  return std::ranges::any_of(request.route.sources(cluster.snapshot()), [&](const std::string& name) {
    const Node& node = cluster.snapshot().nodes.at(name);
    return !node.unschedulable || markedBy(node) != request.lineage;
  });
}

Result<std::string> applyGuard(const Context& context, Cluster& cluster, MoveRequest request) {
  SNP_LET(record, recall(cluster, request));
  // A wrong selector or kubeconfig finds nothing to empty, which looks like success. So a guard must have
  // seen nodes in this cluster once. After that, its pool may be scaled to zero.
  const Condition* proven = record ? lookUp(record->conditions, "Available") : nullptr;
  request.needsTargets = proven == nullptr || !proven->holds;
  request.freshTargets = true;
  SNP_LET(outcome, moveNodes(context, cluster, request));
  if (request.route.to && selectNodes(cluster.snapshot(), *request.route.to).empty()) {
    context.reporter.warn(
        fmt::format("No node matches {}. Unless the pool is scaled to zero, it is not guarded. {}",
                    request.route.to->text(), suggestSelectors(cluster.snapshot())));
  }
  return outcome;
}

Result<> emptyGuardedNodes(const Context& context, Cluster& cluster, MoveRequest request,
                           std::optional<OnDelete> onDelete) {
  SNP_TRY(recall(cluster, request));
  SNP_LET(guardedByOthers, selectorsOfOtherGuards(cluster, request.lineage));
  auto& selectors = request.route.from;
  if (request.route.to) selectors.push_back(*std::exchange(request.route.to, std::nullopt));
  std::erase_if(selectors,
                [&](const Selector& selector) { return guardedByOthers.contains(selector.text()); });
  SNP_TRY(cluster.load(Cluster::Scope::everything));
  const Snapshot& snapshot = cluster.snapshot();
  const Names nodes = request.route.sources(snapshot);
  const DataCheck check{.leaving = nodes,
                        .lastNodes = request.route.targets(snapshot, request.lineage).empty()};
  SNP_TRY(
      reportOrFail(checkLocalData(snapshot, request.settings, check), "delete the guard", context.reporter));

  const auto last = lastWorkloadsFinding(snapshot, nodes, onDelete.value_or(OnDelete::drain));
  if (!onDelete)
    return last ? fail(refusalToUnguard(context, request, workloadsThatNeed(snapshot, nodes))) : Result<>();
  const bool mustStopDaemonPods = !check.lastNodes && daemonPodsTakeRequests(snapshot, nodes);
  if (!runWorkloads(snapshot, nodes) && !mustStopDaemonPods) return {};
  request.freshTargets = false;
  request.resumeHint =
      "The guard and its pool are kept. Delete it again to resume, or run `safenodepool undo`.";
  if (!request.route.targets(snapshot, request.lineage).empty())
    return moveNodes(context, cluster, request).map([](const std::string&) {});
  if (last && last->blocks()) {
    return fail(ErrorKind::blocked, "{}\n{}", refusal("delete the guard", {*last}, context.reporter).message,
                howToStopPods(context.reporter));
  }
  return stopGuardedPods(context, cluster, request);
}

Result<> releaseGuard(const Context& context, Cluster& cluster, const MoveRequest& request) {
  Record identity{request.lineage, request.name, request.owner, "", MoveNotes{request.route}.toLocation()};
  identity.secrets = request.secrets;
  SNP_LET(record, readRecord(cluster, request.lineage));
  SNP_LET(run, Run::begin(context, cluster, request.settings, identity, "Deleting the guard."));
  if (!record || !lastRunFinished(*record)) {
    SNP_TRY(cluster.load(Cluster::Scope::everything));
    SNP_TRY(dropMarks(*run));
  }
  return run->forget();
}

}  // namespace snp
