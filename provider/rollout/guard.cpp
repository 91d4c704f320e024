#include "rollout/guard.h"

#include <algorithm>

#include "rollout/preflight.h"
#include "rollout/run.h"
#include "rollout/steering/preview.h"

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

}  // namespace

Result<Preflight> previewGuard(const Context& context, Cluster& cluster, MoveRequest request) {
  SNP_TRY(recall(cluster, request));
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

Result<> releaseGuard(const Context& context, Cluster& cluster, const MoveRequest& request) {
  const Record identity{request.lineage, request.name, request.owner, "",
                        MoveNotes{request.route}.toLocation()};
  SNP_LET(record, readRecord(cluster, request.lineage));
  SNP_LET(run, Run::begin(context, cluster, request.settings, identity, "Deleting the guard."));
  if (!record || !lastRunFinished(*record)) {
    SNP_TRY(cluster.load(Cluster::Scope::everything));
    SNP_TRY(dropMarks(*run));
  }
  return run->forget();
}

}  // namespace snp
