#include "rollout/node_move.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/backend.h"
#include "model/offers.h"
#include "plan/other_rollouts.h"
#include "plan/pools/node_readiness.h"
#include "rollout/change/ending.h"
#include "rollout/preflight.h"
#include "rollout/steps/empty_nodes.h"

namespace snp {
namespace {

constexpr const char* action = "move the pods";

OtherRollouts otherRolloutsOf(const Context& context, const Snapshot& snapshot, const std::string& lineage) {
  OtherRollouts otherRollouts(lineage);
  otherRollouts.observe(snapshot, context.clock.now(), context.clock.wallNow());
  return otherRollouts;
}

PreflightInput inputFor(const Context& context, const Snapshot& snapshot, const MoveRequest& request) {
  PreflightInput input{request.lineage, request.route.sources(snapshot),
                       otherRolloutsOf(context, snapshot, request.lineage).nodes()};
  if (request.exclusive) input.unusable.merge(request.route.bystanders(snapshot, request.lineage));
  input.now = context.clock.wallNow();
  input.removesMachines = false;
  input.occasion = request.occasion;
  return input;
}

// A node carries one run's marks. Those of an earlier move that has ended may be taken over.
Findings checkUnclaimed(const Context& context, const Snapshot& snapshot, const MoveRequest& request) {
  Names nodes = request.route.sources(snapshot);
  if (request.exclusive) nodes.merge(request.route.bystanders(snapshot, request.lineage));
  const OtherRollouts otherRollouts = otherRolloutsOf(context, snapshot, request.lineage);
  Findings findings;
  for (const auto& name : nodes) {
    const std::string& holder = markedBy(snapshot.nodes.at(name));
    if (holder.empty() || holder == request.lineage) continue;
    if (!isPoolLineage(holder) && !otherRollouts.includes(holder)) continue;
    findings.push_back({codes::nodeInUse, "node " + name,
                        fmt::format("it is part of another unfinished rollout ({})", holder),
                        fmt::format("Let that finish, or run `safenodepool undo --pool {}`.", holder)});
  }
  return findings;
}

Result<Preflight> preflightOf(const Context& context, Cluster& cluster, const MoveRequest& request,
                              bool imagineTargets) {
  const Snapshot& snapshot = cluster.snapshot();
  PreflightInput input = inputFor(context, snapshot, request);
  if (input.leaving.empty()) return Preflight{};
  const auto present = std::ssize(request.route.targets(snapshot, request.lineage));
  if (imagineTargets && (request.freshTargets || (request.route.to && present == 0))) {
    input.expected.count = static_cast<int>(std::max<int64_t>(0, std::ssize(input.leaving) - present));
  }
  Findings findings = checkUnclaimed(context, snapshot, request);
  if (!request.route.to && present == 0) {
    findings.push_back({codes::noTarget, "the cluster", "no other schedulable node remains",
                        "Add nodes first, or select fewer."});
  }
  SNP_LET(preflight, checkMoves(context, cluster, request.settings, std::move(input)));
  append(preflight.findings, findings);
  return std::move(preflight);
}

bool anyLeaving(const Snapshot& snapshot, const Names& nodes, const std::string& lineage) {
  return std::ranges::any_of(nodes, [&](const std::string& name) {
    const Node& node = snapshot.nodes.at(name);
    return markedBy(node) == lineage && NodeMarks::of(node).leaving;
  });
}

class NodeMove final : public Rollout {
 public:
  NodeMove(Run& run, const MoveRequest& request, MoveNotes notes)
      : run_(run), request_(request), route_(request.route), notes_(std::move(notes)) {}

  Result<std::string> advance() override {
    SNP_TRY(emptySources());
    run_.steering().end();
    return finish();
  }

  // Success would tell the caller that the machines can go.
  Result<> prepareHold(const Error& cause) override { return fail(Error{ErrorKind::blocked, cause.message}); }

  FailedRun standing() const override {
    return {.podsBeganToMove = moving_, .canGoBack = moving_ && !run_.journal().isGoingBack()};
  }

  std::string describeRollback(const std::string& reason, const std::string& nextStep) const override {
    return fmt::format(
        "Moved the pods back: {}\nThe old nodes are schedulable, and every workload is as ready as before. "
        "{}",
        reason, isTyped() ? "Fix the cause, then try again." : nextStep);
  }

  Result<> rollBack(const std::string& message) override {
    SNP_TRY(moveBack(run_, notes_));
    std::ignore = run_.journal().end(Ending::rolledBack, message);
    return {};
  }

  // The sources stay as they are, so that the next run goes on from here.
  Error stop(const Error& cause, bool inRollback) override {
    const auto released = run_.releasePods().and_then([&] { return releaseOthers(); });
    std::string message =
        fmt::format("Could not {}: {}", inRollback ? "move the pods back" : action, sentenceOf(cause));
    if (!released) {
      message +=
          fmt::format("\nPods may still be detached, and other nodes closed ({}); the pods keep serving.",
                      released.error().message);
    }
    message += "\n" + request_.resumeHint;
    if (run_.journal().change().paused && !isTyped())
      message += " It is paused, so run `safenodepool promote` first.";
    if (released) std::ignore = run_.journal().end(Ending::stopped, message);
    return {cause.kind, message};
  }

 private:
  bool isTyped() const { return run_.lineage().starts_with(movePrefix); }

  // Whether the route leads to the nodes that an unfinished change was emptying.
  bool isReturn() const {
    return run_.journal().hasChange() && route_.to &&
           anyLeaving(snapshot(), selectNodes(snapshot(), *route_.to), run_.lineage());
  }

  Result<> beginSteering() {
    if (isReturn()) {
      run_.steering().turnBack();
      return {};
    }
    if (sources().empty()) return {};
    const Labels route = MoveNotes{route_}.toLocation();
    const bool resumes = anyLeaving(snapshot(), sources(), run_.lineage());
    SteeredChange change{{shortHash(valueOf(route, "from") + " " + valueOf(route, "to"))}, true, resumes};
    if (isTyped()) change.implies = Request::promote;
    return run_.steer(change);
  }

  const Snapshot& snapshot() const { return run_.snapshot(); }
  Names sources() const { return route_.sources(snapshot()); }
  Names targets() const { return route_.targets(snapshot(), run_.lineage()); }

  Names markedOthers() const {
    Names nodes = run_.markedNodes();
    for (const auto& name : sources()) nodes.erase(name);
    return nodes;
  }

  Result<> releaseOthers() {
    return run_.mark(markedOthers(),
                     [](const Node&, NodeMarks& marks) { marks = {.baselines = marks.baselines}; });
  }

  Result<> emptySources() {
    SNP_TRY(beginSteering());
    SNP_TRY(run_.reopen(markedOthers()));
    if (sources().empty() && !request_.needsTargets) return {};
    if (route_.to) run_.phase("Waiting for the nodes " + route_.to->text());
    SNP_TRY(run_.await([&] { return targetsObstacle(); }));
    if (sources().empty()) return {};
    if (route_.to) {
      SNP_LET(preflight, preflightOf(run_.context(), run_.cluster(), request_, false));
      if (const Findings blockers = withSeverity(preflight.findings, Severity::blocker); !blockers.empty()) {
        return fail(ErrorKind::blocked, "they cannot all go to the nodes {}.\n{}", route_.to->text(),
                    describeBlockers(blockers, run_.context().reporter.frontEnd()));
      }
    }
    moving_ = true;
    run_.phase("Moving pods off " + counted(std::ssize(sources()), "node"));
    return emptyNodes(run_, {.goingBack = run_.journal().isGoingBack()},
                      [&](Drain& drain, bool) { return update(drain); });
  }

  Result<std::optional<Wait>> targetsObstacle() {
    const Duration patience = run_.settings().readyTimeout;
    const Names nodes = targets();
    Wait wait{route_.to ? "a schedulable node that matches " + route_.to->text() : "a schedulable node", "",
              0s, patience};
    if (nodes.empty()) {
      wait.wayOn = "Check the selector, and that the machines start. " + suggestSelectors(snapshot());
      return wait;
    }
    if (sources().empty()) return std::nullopt;
    SNP_TRY(shield(nodes));
    // Only a young node is waited for: what an older one lacks is not going to come.
    Names young;
    std::vector<Taint> taints;
    bool anyReady = false;
    for (const auto& name : targets()) {
      const Node& node = snapshot().nodes.at(name);
      if (run_.clock().wallNow() - node.createdAt < patience) young.insert(name);
      taints.insert(taints.end(), node.taints.begin(), node.taints.end());
      anyReady |= node.ready;
    }
    if (const auto unfit = whyNotFitForPods(snapshot(), anyReady ? young : targets(),
                                            {run_.settings(), sources(), taints})) {
      wait.text = *unfit;
      return wait;
    }
    if (!request_.freshTargets || young.empty() || !lacksRoom(nodes)) return std::nullopt;
    return Wait{fmt::format("more nodes that match {}, since the pods do not fit on {}", route_.to->text(),
                            counted(std::ssize(nodes), "node")),
                "Give the new pool more nodes, or larger ones.", 0s, patience};
  }

  // A pool's resource may return before all its nodes have joined, and we do not know its size.
  bool lacksRoom(const Names& nodes) {
    if (nodes.size() >= sources().size()) return false;
    if (nodes != judged_) {
      judged_ = nodes;
      PreflightInput input = inputFor(run_.context(), snapshot(), request_);
      input.cloudDomains = labelDomainsOfClouds();
      cramped_ = blocks(runPreflight(snapshot(), run_.settings(), input).findings);
    }
    return cramped_;
  }

  Names unclaimed(Names nodes) const {
    std::erase_if(nodes, [&](const std::string& name) {
      const Node* node = lookUp(snapshot().nodes, name);
      return node == nullptr || (!markedBy(*node).empty() && markedBy(*node) != run_.lineage());
    });
    return nodes;
  }

  Result<> shield(const Names& nodes) {
    if (!route_.to) return {};
    return run_.mark(unclaimed(nodes), [](const Node&, NodeMarks& marks) { marks.shielded = true; });
  }

  // Nodes join, go and change their labels while pods move.
  Result<> update(Drain& drain) {
    SNP_TRY(shield(targets()));
    if (request_.exclusive) {
      SNP_TRY(run_.mark(unclaimed(route_.bystanders(snapshot(), run_.lineage())),
                        [](const Node&, NodeMarks& marks) { marks.cordoned = true; }));
    }
    drain.leaving = sources();
    drain.arrivals = targets();
    if (drain.arrivals.empty()) return fail(ErrorKind::blocked, "no node is left to take them.");
    return {};
  }

  Result<std::string> finish() {
    SNP_TRY(run_.releasePods());
    SNP_TRY(run_.mark(markedOthers(), [](const Node&, NodeMarks& marks) { marks = {}; }));
    const WallTime now = run_.clock().wallNow();
    std::string outcome =
        moving_ ? fmt::format("Emptied {} in {}, at {}.", counted(std::ssize(sources()), "node"),
                              formatDuration(now - run_.journal().startedAt()), formatTime(now))
                : "";
    SNP_TRY(run_.journal().end(Ending::finished, moving_ ? outcome : "No node had to be emptied."));
    return outcome;
  }

  Run& run_;
  const MoveRequest& request_;
  const Route& route_;
  MoveNotes notes_;

  bool moving_ = false;
  Names judged_;
  bool cramped_ = false;
};

}  // namespace

Result<Preflight> previewMove(const Context& context, Cluster& cluster, const MoveRequest& request) {
  SNP_TRY(cluster.load(Cluster::Scope::nodes));
  return preflightOf(context, cluster, request, true);
}

Result<std::string> moveNodes(const Context& context, Cluster& cluster, const MoveRequest& request) {
  SNP_LET(preflight, previewMove(context, cluster, request));
  SNP_LET(earlier, readRecord(cluster, request.lineage));
  const Snapshot& snapshot = cluster.snapshot();
  const bool marked = std::ranges::any_of(
      snapshot.nodes, [&](const auto& entry) { return markedBy(entry.second) == request.lineage; });
  const auto allowed = reportOrFail(preflight.findings, action, context.reporter);
  // After a killed run there may be pods to reattach, whatever blocks.
  if (!allowed && !marked) return fail(allowed.error());

  const Names sources = request.route.sources(snapshot);
  const bool resumes = earlier && anyLeaving(snapshot, sources, request.lineage);

  MoveNotes notes{request.route, resumes ? MoveNotes::of(*earlier).horizon : std::nullopt};
  if (!notes.horizon) notes.horizon = PodHorizon::of(snapshot, sources);

  const std::string purpose = preflight.summary();
  Record identity{request.lineage, request.name, request.owner, "", notes.toLocation()};
  identity.secrets = request.secrets;
  identity.stack = request.stack;
  SNP_LET(run, Run::begin(context, cluster, request.settings, identity, purpose));
  NodeMove move(*run, request, std::move(notes));
  // The Lease's last holder may have changed things meanwhile.
  const auto loaded = run->loadEverything().and_then([&] { return cluster.follow(); });
  if (!loaded) return fail(move.stop(loaded.error(), false));
  if (!allowed) {
    return fail(
        move.stop({ErrorKind::blocked, "the preflight found blockers.\n" +
                                           describeBlockers(preflight.findings, context.reporter.frontEnd())},
                  false));
  }
  if (!sources.empty()) context.reporter.info(preflight.text());
  return runToItsEnd(*run, move);
}

}  // namespace snp
