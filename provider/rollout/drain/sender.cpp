#include "rollout/drain/sender.h"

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

class Sender {
 public:
  Sender(Cluster& cluster, const Look& look, DryRuns& dryRuns)
      : cluster_(cluster), look_(look), dryRuns_(dryRuns) {}

  Result<ActionOutcome> operator()(const NodePatch& patch) const {
    return outcomeOf(cluster_.patchNode(patch));
  }
  Result<ActionOutcome> operator()(const Detach& detach) const {
    if (auto refusal = detach.rehearses ? refusalOf(detach.patch) : std::nullopt) return *refusal;
    if (auto refusal = refusalOf(detach.replacement, false)) return *refusal;
    const auto written = cluster_.patchPod(detach.patch, look_);
    // A dry run tells a policy's refusal from credentials that have expired.
    const bool mayBeRefused =
        failedWith(written, ErrorKind::denied) || failedWith(written, ErrorKind::invalid);
    if (mayBeRefused) dryRuns_.patch.reset();
    if (auto refusal = mayBeRefused ? refusalOf(detach.patch) : std::nullopt) return *refusal;
    return outcomeOf(written);
  }

  Result<ActionOutcome> operator()(const Reattach& reattach) const {
    return outcomeOf(cluster_.patchPod(reattach.patch, look_));
  }

  Result<ActionOutcome> operator()(const Withdraw& withdraw) const {
    const Evict& evict = withdraw.eviction;
    if (auto refusal = refusalOf(evict.replacement, true)) return *refusal;
    if (!evict.pastBudget && !withdraw.isSurplus) {
      const auto answer = dryRuns_.eviction ? *dryRuns_.eviction : cluster_.dryRunEviction(evict.pod);
      if (!answer) return failWhile("cannot evict " + evict.pod.key(), answer.error());
      dryRuns_.eviction = *answer;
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
    SNP_TRY(cluster_.deletePod(placeholder.pod, Look::ofAnyAge()));
    return ActionOutcome{};
  }

  Result<ActionOutcome> operator()(const AskReplicas& question) const {
    SNP_LET(replicas, cluster_.replicasOf(question.ns, question.owner));
    return ActionOutcome{.replicas = replicas};
  }

 private:
  Result<ActionOutcome> send(const Evict& evict) const {
    const auto answer = evict.pastBudget
                            ? cluster_.deletePod(evict.pod, look_).map([] { return EvictionAnswer{}; })
                            : cluster_.evict(evict.pod, evict.atVersion, look_);
    if (failedWith(answer, ErrorKind::stale)) return fail(answer.error());
    if (!answer) return failWhile("cannot evict " + evict.pod.key(), answer.error());
    return outcomeOf(*answer);
  }

  const DryRunAnswer& answerTo(const DryRun& write, std::optional<DryRunAnswer>& known) const {
    return known ? *known : known.emplace(cluster_.dryRun(write));
  }

  std::optional<ActionOutcome> refusalOf(const PodPatch& patch) const {
    const DryRunAnswer& answer = answerTo(patch, dryRuns_.patch);
    return answer.isRefusal()
               ? std::optional(ActionOutcome{ActionOutcome::Kind::patchRefused, answer.message})
               : std::nullopt;
  }

  std::optional<ActionOutcome> refusalOf(const std::optional<Replacement>& replacement,
                                         bool stopsFirst) const {
    const auto problem =
        replacement ? problemOf(answerTo(*replacement, dryRuns_.replacement), stopsFirst) : std::nullopt;
    if (!problem) return std::nullopt;
    return ActionOutcome{.kind = ActionOutcome::Kind::replacementRefused, .problem = problem};
  }

  // A webhook that is down refuses too, and says nothing about the pod.
  Result<ActionOutcome> askIfRefused(const Evict& evict) const {
    const DryRunAnswer& answer = answerTo(Eviction{evict.pod}, dryRuns_.guard);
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
    return readiness != nullptr ? cluster_.patchReadiness(*readiness, look_)
                                : cluster_.patchPod(std::get<PodPatch>(patch), look_);
  }

  Cluster& cluster_;
  const Look& look_;
  DryRuns& dryRuns_;
};

}  // namespace

Result<ActionOutcome> send(Cluster& cluster, const Look& look, const Action& action, DryRuns& dryRuns) {
  return std::visit(Sender(cluster, look, dryRuns), action);
}

}  // namespace snp
