#include "rollout/drain/executor.h"

#include "model/detachment.h"
#include "net/debug_log.h"
#include "net/retry.h"
#include "plan/traffic/endpoints.h"
#include "rollout/steps/node_events.h"

namespace snp {
namespace {

Event podEvent(const PodName& pod, const char* reason, const char* message) {
  return {"Pod", pod.ns, pod.name, pod.uid, reason, message};
}

// The Event to leave if the action succeeds.
std::optional<Event> eventFor(const Snapshot& snapshot, const Action& action) {
  if (const auto* patch = std::get_if<NodePatch>(&action)) return cordonEvent(snapshot, *patch);
  if (const auto* detach = std::get_if<Detach>(&action)) {
    return podEvent(detach->patch.pod, "Surging",
                    "Detached from its ReplicaSet; it is evicted once its replacement is ready");
  }
  if (const auto* reattach = std::get_if<Reattach>(&action))
    return podEvent(reattach->patch.pod, "Reattached", "Given back to its ReplicaSet");
  const auto* evict = std::get_if<Evict>(&action);
  if (evict == nullptr) return std::nullopt;
  // One Event for each move spares the API server, and a surge has had its own.
  const Pod* pod = lookUp(snapshot.pods, evict->pod.key());
  if (pod != nullptr && Detachment::of(*pod)) return std::nullopt;
  return podEvent(evict->pod, "Evicted", "Evicted, since its node is to be removed");
}

// The Services that still list the pod which the action may stop.
std::vector<std::string> servicesStillListing(const Snapshot& snapshot, const Mover& mover,
                                              const Action& action) {
  const Evict* evict = evictionIn(action);
  const Pod* pod =
      evict != nullptr && !evict->onlyIfRefused ? lookUp(snapshot.pods, evict->pod.key()) : nullptr;
  if (pod == nullptr) return {};
  return servicesThatList(snapshot, mover.namespaces().servicesOf(*pod), *pod);
}

std::string warningOfRefusedPatch(const Action& action, const std::string& refusal) {
  if (const auto* detach = std::get_if<Detach>(&action)) {
    return fmt::format(
        "{} cannot be detached for a surge, so its workload's pods are evicted one at a time: {}.",
        detach->patch.pod.key(), refusal);
  }
  return fmt::format("{} could not be taken out of its Services: {}.",
                     std::get<Withdraw>(action).eviction.pod.key(), refusal);
}

struct Describer {
  std::string operator()(const NodePatch& patch) const {
    return "change the cordon or marks of node " + patch.name;
  }
  std::string operator()(const Detach& detach) const { return "surge " + detach.patch.pod.key(); }
  std::string operator()(const Reattach& reattach) const { return "reattach " + reattach.patch.pod.key(); }
  std::string operator()(const Withdraw& withdraw) const {
    return "take out of its Services " + withdraw.eviction.pod.key();
  }
  std::string operator()(const Restore& restore) const {
    return "put back into its Services " + restore.pod.key();
  }
  std::string operator()(const Evict& evict) const { return "evict " + evict.pod.key(); }
  std::string operator()(const Placeholder& /*placeholder*/) const { return "start a placeholder pod"; }
  std::string operator()(const RemovePlaceholder& remove) const {
    return "remove the placeholder " + remove.pod.key();
  }
  std::string operator()(const AskReplicas& ask) const { return "ask for the replicas of " + ask.owner.name; }
};

}  // namespace

struct Executor::Attempt {
  const Action& action;
  std::string description;
  std::optional<Event> event;
  std::vector<std::string> listedBy;
  DryRuns dryRuns;
  bool reusesDryRuns = false;  // of a dropped try. They are not kept again, so that none grows old
  bool wasSent = false;
  std::optional<Result<ActionOutcome>> result;  // none: it never started
  Instant endedAt;
};

Result<> Executor::execute(const Look& look, const std::vector<Action>& actions) {
  std::vector<Attempt> attempts;
  attempts.reserve(actions.size());
  for (const Action& action : actions) {
    Attempt& attempt = attempts.emplace_back(Attempt{action, std::visit(Describer(), action),
                                                     eventFor(run_.snapshot(), action),
                                                     servicesStillListing(run_.snapshot(), mover_, action)});
    const Dropped* dropped = lookUp(dropped_, attempt.description);
    if (dropped == nullptr || !dropped->dryRuns || run_.clock().now() - dropped->at > lookStaysFresh)
      continue;
    attempt.dryRuns = *dropped->dryRuns;
    attempt.reusesDryRuns = true;
  }

  run_.cluster().writeSideBySide(attempts.size(), mostWritesAtOnce, [&](size_t index) {
    Attempt& attempt = attempts[index];
    debugLog("Decided to " + attempt.description);
    const auto result = run_.mayGoOn().and_then([&] {
      attempt.wasSent = true;
      return catching([&] { return send(run_.cluster(), look, attempt.action, attempt.dryRuns); });
    });
    attempt.result = result;
    attempt.endedAt = run_.clock().now();
    return result || failedWith(result, ErrorKind::stale);
  });

  Result<> overall;
  for (Attempt& attempt : attempts) {
    if (auto noted = noteOutcome(attempt); overall) overall = std::move(noted);
  }
  return overall;
}

Result<> Executor::noteOutcome(Attempt& attempt) {
  if (!attempt.result) return {};
  const Result<ActionOutcome>& outcome = *attempt.result;
  if (failedWith(outcome, ErrorKind::stale)) {
    debugLog("Dropped the decision to " + attempt.description + ", since it is too old");
    Dropped& dropped = dropped_[attempt.description];
    const Duration patience = RetryPolicy::of(run_.context()).patience;
    if (attempt.endedAt - dropped.at > patience) dropped.failingSince.reset();
    dropped.dryRuns = attempt.reusesDryRuns ? std::nullopt : std::optional(std::move(attempt.dryRuns));
    dropped.at = attempt.endedAt;
    if (outcome.error().message.empty()) return {};
    dropped.failingSince = dropped.failingSince.value_or(attempt.endedAt);
    if (attempt.endedAt - *dropped.failingSince < patience) return {};
    return fail(ErrorKind::unavailable, "{} (gave up after {})", outcome.error().message,
                formatDuration(patience));
  }
  dropped_.erase(attempt.description);
  if (!outcome) {
    if (attempt.wasSent) run_.noteUnansweredWrite();
    return fail(outcome.error());
  }
  if (!daemons_.apply(attempt.action, *outcome, attempt.endedAt))
    mover_.apply(attempt.action, *outcome, attempt.endedAt);
  if (outcome->kind == ActionOutcome::Kind::done || outcome->kind == ActionOutcome::Kind::evictedInstead)
    shortfalls_.noteAction(attempt.action, mover_.workloads(), run_.clock().wallNow());
  const bool hasStopped =
      outcome->kind == ActionOutcome::Kind::evictedInstead ||
      (outcome->kind == ActionOutcome::Kind::done && std::holds_alternative<Evict>(attempt.action));
  for (const std::string& service : attempt.listedBy) {
    if (!hasStopped || !run_.journal().hasChange()) break;
    if (ServiceHarm* harm = run_.journal().log().receipt.harmOf(service)) ++harm->stoppedWhileListed;
  }
  if (outcome->kind == ActionOutcome::Kind::patchRefused)
    run_.context().reporter.warn(warningOfRefusedPatch(attempt.action, outcome->message));
  if (attempt.event && outcome->kind == ActionOutcome::Kind::done) run_.cluster().announce(*attempt.event);
  return {};
}

}  // namespace snp
