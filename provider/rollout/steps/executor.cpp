#include "rollout/steps/executor.h"

#include "model/detachment.h"
#include "net/debug_log.h"
#include "rollout/steps/node_events.h"

namespace snp {
namespace {

Result<ActionOutcome> outcomeOf(const Result<>& written) {
  if (failedWith(written, ErrorKind::conflict) || failedWith(written, ErrorKind::notFound))
    return ActionOutcome{ActionOutcome::Kind::overtaken};
  return written.map([] { return ActionOutcome{}; });
}

ActionOutcome outcomeOf(const EvictionAnswer& answer) {
  using enum EvictionAnswer::Kind;
  if (answer.kind == started || answer.kind == gone) return {};
  if (answer.kind == changed) return {ActionOutcome::Kind::overtaken};
  return {answer.kind == budget ? ActionOutcome::Kind::refusedByBudget : ActionOutcome::Kind::refused,
          answer.message};
}

// Sends one action to the cluster. Several run at once, so none may read the snapshot.
class Sender {
 public:
  explicit Sender(Cluster& cluster) : cluster_(cluster) {}

  Result<ActionOutcome> operator()(const NodePatch& patch) const {
    return outcomeOf(cluster_.patchNode(patch));
  }
  Result<ActionOutcome> operator()(const Detach& detach) const {
    if (auto refusal = detach.rehearses ? refusalOf(detach.patch) : std::nullopt) return *refusal;
    if (auto refusal = refusalOf(detach.replacement, false)) return *refusal;
    const auto written = cluster_.patchPod(detach.patch);
    // A dry run tells a policy's refusal from credentials that have expired.
    const bool mayBeRefused =
        failedWith(written, ErrorKind::denied) || failedWith(written, ErrorKind::invalid);
    if (auto refusal = mayBeRefused ? refusalOf(detach.patch) : std::nullopt) return *refusal;
    return outcomeOf(written);
  }

  Result<ActionOutcome> operator()(const Reattach& reattach) const {
    return outcomeOf(cluster_.patchPod(reattach.patch));
  }

  Result<ActionOutcome> operator()(const Withdraw& withdraw) const {
    const Evict& evict = withdraw.eviction;
    if (auto refusal = refusalOf(evict.replacement, true)) return *refusal;
    if (!evict.pastBudget) {
      const auto answer = cluster_.dryRunEviction(evict.pod);
      if (!answer) return failWhile("cannot evict " + evict.pod.key(), answer.error());
      if (answer->kind == EvictionAnswer::Kind::gone) return ActionOutcome{ActionOutcome::Kind::overtaken};
      const bool guardRefuses = withdraw.guarded || answer->kind == EvictionAnswer::Kind::later;
      if (answer->kind != EvictionAnswer::Kind::started)
        return guardRefuses ? askGuard(evict) : outcomeOf(*answer);
    }
    const auto written = write(withdraw.patch);
    if (failedWith(written, ErrorKind::denied) || failedWith(written, ErrorKind::invalid))
      return ActionOutcome{ActionOutcome::Kind::patchRefused, written.error().message};
    return outcomeOf(written);
  }

  Result<ActionOutcome> operator()(const Restore& restore) const { return outcomeOf(write(restore.patch)); }

  Result<ActionOutcome> operator()(const Evict& evict) const {
    if (auto refusal = refusalOf(evict.replacement, true)) return *refusal;
    return evict.onlyIfRefused ? askIfRefused(evict) : send(evict);
  }
  Result<ActionOutcome> operator()(const Placeholder& placeholder) const {
    const auto created = cluster_.createPlaceholder(placeholder);
    if (created) return ActionOutcome{};
    return fail(
        ErrorKind::blocked,
        "the pods {} in {} tolerate a cordon, and the placeholder pod that keeps them off the old nodes was "
        "refused: {}. Allow pods to be created in kube-system, or narrow those pods' tolerations.",
        placeholder.pods.text(), placeholder.podNamespace, created.error().message);
  }

  Result<ActionOutcome> operator()(const RemovePlaceholder& placeholder) const {
    SNP_TRY(cluster_.deletePod(placeholder.pod));
    return ActionOutcome{};
  }

  Result<ActionOutcome> operator()(const AskReplicas& question) const {
    SNP_LET(replicas, cluster_.replicasOf(question.ns, question.owner));
    return ActionOutcome{.replicas = replicas};
  }

 private:
  Result<ActionOutcome> send(const Evict& evict) const {
    const auto answer = evict.pastBudget ? cluster_.deletePod(evict.pod).map([] { return EvictionAnswer{}; })
                                         : cluster_.evict(evict.pod, evict.atVersion);
    if (!answer) return failWhile("cannot evict " + evict.pod.key(), answer.error());
    return outcomeOf(*answer);
  }

  std::optional<ActionOutcome> refusalOf(const PodPatch& patch) const {
    const DryRunAnswer answer = cluster_.dryRun(patch);
    return answer.isRefusal()
               ? std::optional(ActionOutcome{ActionOutcome::Kind::patchRefused, answer.message})
               : std::nullopt;
  }

  std::optional<ActionOutcome> refusalOf(const std::optional<Replacement>& replacement,
                                         bool stopsFirst) const {
    const auto problem = replacement ? problemOf(cluster_.dryRun(*replacement), stopsFirst) : std::nullopt;
    if (!problem) return std::nullopt;
    return ActionOutcome{.kind = ActionOutcome::Kind::replacementRefused, .problem = problem};
  }

  // A webhook that is down refuses too, and says nothing about the pod.
  Result<ActionOutcome> askIfRefused(const Evict& evict) const {
    const DryRunAnswer answer = cluster_.dryRun(Eviction{evict.pod});
    const bool byBudget = answer.kind == DryRunAnswer::Kind::overBudget;
    if (!byBudget && !answer.isRefusal()) return ActionOutcome{ActionOutcome::Kind::unguarded};
    SNP_LET(outcome, send(evict));
    if (byBudget && outcome.kind == ActionOutcome::Kind::refused)
      outcome.kind = ActionOutcome::Kind::refusedByBudget;
    return outcome;
  }

  // An operator that makes way when an eviction is tried, as Strimzi's does, ignores a dry run.
  Result<ActionOutcome> askGuard(const Evict& evict) const {
    SNP_LET(outcome, send(evict));
    return outcome.kind == ActionOutcome::Kind::done ? ActionOutcome{ActionOutcome::Kind::evictedInstead}
                                                     : outcome;
  }

  Result<> write(const ServicePatch& patch) const {
    const auto* readiness = std::get_if<ReadinessPatch>(&patch);
    return readiness != nullptr ? cluster_.patchReadiness(*readiness)
                                : cluster_.patchPod(std::get<PodPatch>(patch));
  }

  Cluster& cluster_;
};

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

struct Attempt {
  const Action* action;
  std::optional<Event> event;
  std::optional<Result<ActionOutcome>> result;  // none: it never started
  Instant endedAt;
};

}  // namespace

Result<> execute(Run& run, Mover& mover, Shortfalls& shortfalls, const std::vector<Action>& actions) {
  std::vector<Attempt> attempts;
  attempts.reserve(actions.size());
  for (const Action& action : actions) attempts.push_back({&action, eventFor(run.snapshot(), action)});

  const Sender sender(run.cluster());
  run.cluster().writeSideBySide(attempts.size(), mostWritesAtOnce, [&](size_t index) {
    Attempt& attempt = attempts[index];
    debugLog("Decided to " + std::visit(Describer(), *attempt.action));
    attempt.result = run.mayGoOn().and_then([&] { return std::visit(sender, *attempt.action); });
    attempt.endedAt = run.clock().now();
    return attempt.result->has_value();
  });

  Result<> overall;
  for (const Attempt& attempt : attempts) {
    if (!attempt.result) continue;
    const Result<ActionOutcome>& outcome = *attempt.result;
    if (!outcome) {
      if (std::holds_alternative<Withdraw>(*attempt.action)) run.noteUnansweredWithdrawal();
      if (overall) overall = fail(outcome.error());
      continue;
    }
    mover.apply(*attempt.action, *outcome, attempt.endedAt);
    if (outcome->kind == ActionOutcome::Kind::done || outcome->kind == ActionOutcome::Kind::evictedInstead)
      shortfalls.noteAction(*attempt.action, mover.workloads(), run.clock().wallNow());
    if (outcome->kind == ActionOutcome::Kind::patchRefused)
      run.context().reporter.warn(warningOfRefusedPatch(*attempt.action, outcome->message));
    if (attempt.event && outcome->kind == ActionOutcome::Kind::done) run.cluster().announce(*attempt.event);
  }
  return overall;
}

}  // namespace snp
