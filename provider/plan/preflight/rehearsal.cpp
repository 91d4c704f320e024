// Asks the API server, in dry runs, what it would say to the writes that move each workload.
#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/method/blockers.h"
#include "plan/method/harms.h"
#include "plan/method/quotas.h"
#include "plan/moving/detaching.h"
#include "plan/moving/placeholders.h"
#include "plan/moving/rules.h"
#include "plan/preflight/analysis.h"
#include "plan/preflight/imagined_nodes.h"

namespace snp::preflight {
namespace {

using Kind = DryRunAnswer::Kind;

bool hasNoVerdict(const DryRunAnswer& answer) {
  return answer.kind == Kind::notAsked || answer.kind == Kind::notPermitted || answer.kind == Kind::noVerdict;
}

// One pod stands for its workload: a ready one, if there is any.
const PlannedMove* sampleOf(const MovingWorkload& entry) {
  const PlannedMove* sample = nullptr;
  for (const PlannedMove& planned : entry.moves) {
    const bool isTouched = planned.isStopped() || planned.method->asksGuard;
    // `move: surge` gets past such a budget, and must not be offered for a pod that could not start.
    const auto& blocker = planned.method->blocker;
    const bool staysBlocked = blocker && blocker->code != codes::budgetForbids;
    if (!isTouched || staysBlocked || Detachment::of(*planned.pod)) continue;
    if (planned.pod->ready) return &planned;
    if (sample == nullptr) sample = &planned;
  }
  return sample;
}

void judgeProblem(Analysis& analysis, const Workload& workload, const Consent& consent,
                  const std::optional<ReplacementProblem>& problem) {
  // The webhook may be down for having moved to bad nodes, which the run leaves first.
  if (!problem || (problem->code == codes::webhookDown && analysis.underWay)) return;
  analysis.report(workload, findingOn(workload, consent, problem->code, problem->cause, problem->wayOn));
}

class Rehearsal {
 public:
  explicit Rehearsal(Analysis& analysis)
      : analysis_(analysis), lineage_(analysis.input.lineage.empty() ? "check" : analysis.input.lineage) {}

  void run() {
    for (MovingWorkload& entry : analysis_.moving) {
      if (const PlannedMove* sample = sampleOf(entry)) samples_.emplace_back(&entry, sample);
    }
    // A refusal costs most where a pod stops before its replacement exists.
    std::ranges::stable_partition(samples_, [](const auto& sample) { return sample.second->stopsFirst(); });
    askForCordon();
    askForPlaceholder();
    askForDaemonSets();
    askToStopDaemonPods();
    askToHideLabels();
    for (const auto& [entry, sample] : samples_) askForMove(*entry, *sample);

    const auto answers = analysis_.input.rehearse(writes_);
    for (size_t index = 0; index < answers.size(); ++index) listeners_[index](answers[index]);
  }

 private:
  using Listener = std::function<void(const DryRunAnswer&)>;

  void ask(DryRun write, Listener listener) {
    writes_.push_back(std::move(write));
    listeners_.push_back(std::move(listener));
  }

  void askForCordon() {
    const Names& leaving = analysis_.input.leaving;
    const Node* node = leaving.empty() ? nullptr : lookUp(analysis_.snapshot.nodes, *leaving.begin());
    if (node == nullptr || !markedBy(*node).empty()) return;
    auto patch = patchToward(*node, lineage_, {.leaving = true, .cordoned = true});
    if (!patch) return;
    ask(std::move(*patch), [this, node](const DryRunAnswer& answer) {
      if (!answer.isRefusal()) return;
      analysis_.findings.push_back({codes::cordonRefused, "node " + node->name,
                                    "the API server refuses to cordon and label it: " + answer.message,
                                    "Exempt the kubeconfig's user from that policy."});
    });
  }

  // Placeholders differ only in the pods that they select, so one stands for all.
  void askForPlaceholder() {
    std::vector<const Workload*> keptOff;
    for (const auto& [entry, sample] : samples_) {
      if (needsPlaceholder(*entry->workload, *sample->pod, *sample->method))
        keptOff.push_back(entry->workload);
    }
    if (keptOff.empty()) return;
    auto placeholder =
        missingPlaceholder(analysis_.snapshot, {lineage_, analysis_.input.leaving}, *keptOff.front());
    if (!placeholder) return;
    ask(std::move(*placeholder), [this, keptOff](const DryRunAnswer& answer) {
      if (!answer.isRefusal() && answer.kind != Kind::overQuota) return;
      for (const Workload* workload : keptOff) {
        analysis_.report(
            *workload,
            findingOn(*workload, {}, codes::placeholderRefused,
                      "its pods tolerate a cordon, and the API server refuses the placeholder pod that would "
                      "keep them off the old nodes: " +
                          answer.message,
                      "Allow that pod in kube-system, or narrow the workload's tolerations."));
      }
    });
  }

  // A new node takes no pod until its DaemonSets' pods are ready.
  void askForDaemonSets() {
    if (analysis_.input.expected.count == 0) return;
    for (const auto& entry : analysis_.workloads) {
      const Workload& workload = entry.second;
      if (!workload.traits.perNode) continue;
      const Pod* found = analysis_.leavingPodOf(workload);
      if (found == nullptr || !found->controller) continue;
      const Pod& pod = *found;
      const Consent consent = consentOf(analysis_.settings, overrideFor(analysis_.settings, workload, pod));
      ask(Replacement{PodName::of(pod), *pod.controller, true},
          [this, &workload, consent](const DryRunAnswer& answer) {
            judgeProblem(analysis_, workload, consent, problemOf(answer, false));
            if (answer.kind != Kind::overQuota) return;
            analysis_.report(workload,
                             findingOn(workload, consent, codes::overQuota,
                                       "a quota has no room for its pod on a new node: " + answer.message,
                                       "Raise the quota by as many pods as there are new nodes."));
          });
    }
  }

  void askToStopDaemonPods() {
    for (const auto& [uid, workload] : analysis_.workloads) {
      const Pod* pod = workload.staysOnNode ? analysis_.leavingPodOf(workload) : nullptr;
      const DaemonEnd end = pod != nullptr ? analysis_.endOf(workload, *pod) : DaemonEnd{};
      if (!end.stops) continue;
      DaemonRefusals& refusals = analysis_.daemonRefusals[uid];
      ask(Eviction{PodName::of(*pod)}, noteRefusalIn(refusals.eviction));
      if (end.withdrawal.way == Withdrawal::Way::readiness)
        ask(ReadinessPatch{PodName::of(*pod), pod->resourceVersion}, noteRefusalIn(refusals.withdrawal));
    }
  }

  // An emptied node still counts as a domain of a topology spread, until it loses that label.
  void askToHideLabels() {
    for (const auto& [entry, sample] : samples_) {
      const Node* node = lookUp(analysis_.snapshot.nodes, sample->pod->node);
      for (const SpreadRule& rule : sample->pod->spec->spread) {
        if (node == nullptr || !markedBy(*node).empty() || !isHeldByEmptiedNodes(*entry, rule, *node))
          continue;
        const NodeMarks marks{.hiddenLabels = {{rule.topologyKey, valueOf(node->labels, rule.topologyKey)}}};
        auto patch = patchToward(*node, lineage_, marks);
        if (!patch) continue;
        ask(std::move(*patch), [this, entry = entry, &rule](const DryRunAnswer& answer) {
          if (!answer.isRefusal()) return;
          analysis_.report(*entry, codes::cordonRefused,
                           fmt::format("its topology spread needs the label {} taken off the emptied nodes, "
                                       "which the API server refuses: {}",
                                       rule.topologyKey, answer.message),
                           "Give that constraint nodeTaintsPolicy: Honor.");
        });
      }
    }
  }

  bool isHeldByEmptiedNodes(const MovingWorkload& entry, const SpreadRule& rule, const Node& leaving) {
    const std::string& key = rule.topologyKey;
    const auto [known, isNew] = openDomains_.try_emplace(key);
    Names& domains = known->second;
    if (isNew) {
      for (const auto& [name, node] : analysis_.snapshot.nodes) {
        if (!analysis_.closed.contains(name)) domains.insert(valueOf(node.labels, key));
      }
      for (const Node& node : analysis_.newNodes) domains.insert(valueOf(node.labels, key));
    }
    const bool mayBeOpen =
        domains.contains(valueOf(leaving.labels, key)) || domains.contains(unknownLabelValue);
    const bool isClosed = leaving.labels.contains(key) && !mayBeOpen;
    return !rule.honoursTaints && isClosed && entry.attached > std::ssize(domains) * rule.maxSkew;
  }

  static Listener noteRefusalIn(std::string& refusal) {
    return [&refusal](const DryRunAnswer& answer) { refusal = answer.isRefusal() ? answer.message : ""; };
  }

  void askForMove(MovingWorkload& entry, const PlannedMove& sample) {
    const Workload& workload = *entry.workload;
    const Pod& pod = *sample.pod;
    if (sample.move != Move::forceDelete) {
      ask(Eviction{PodName::of(pod)},
          [this, &entry, &sample](const DryRunAnswer& answer) { judgeEviction(entry, sample, answer); });
    }
    if (!pod.ready || !sample.isStopped()) return;
    if (pod.controller && !pod.spec->runsToCompletion && isReplaced(workload, sample)) {
      ask(Replacement{PodName::of(pod), *pod.controller, true},
          [this, &entry, &sample](const DryRunAnswer& answer) { judgeReplacement(entry, sample, answer); });
    }
    if (sample.surges()) {
      ask(detachPatch(workload, pod, lineage_), [this, &entry](const DryRunAnswer& answer) {
        if (answer.isRefusal())
          analysis_.giveUpSurge(entry,
                                "the API server refuses to change its pods' labels: " + answer.message);
      });
    }
    askForWithdrawal(entry, sample);
  }

  void askForWithdrawal(MovingWorkload& entry, const PlannedMove& sample) {
    const Pod& pod = *sample.pod;
    const Withdrawal withdrawal =
        analysis_.traffic.choose({*entry.workload, pod, sample.method->budgets, sample.surges()});

    if (withdrawal.way == Withdrawal::Way::readiness)
      ask(ReadinessPatch{PodName::of(pod), pod.resourceVersion}, noteRefusalIn(entry.readinessRefusal));
    if (withdrawal.way == Withdrawal::Way::labels)
      ask(withdrawLabelsPatch(pod, withdrawal.labels), noteRefusalIn(entry.labelsRefusal));
  }

  void judgeReplacement(MovingWorkload& entry, const PlannedMove& sample, DryRunAnswer answer) {
    const Pod& pod = *sample.pod;
    entry.nextSpec = answer.admitted;
    if (const auto last = hasNoVerdict(answer) ? lastAnswerToOwnerOf(pod) : std::nullopt) {
      answer.kind = last->kind;
      answer.message = last->message;
    }
    entry.replacement = answer;
    if (answer.kind != Kind::overQuota) return;
    // Only the server knows which pods a scoped quota covers.
    for (const auto& [key, quota] : inNamespace(analysis_.snapshot.quotas, pod.ns)) {
      if (answer.message.find(fmt::format("exceeded quota: {},", quota.name)) == std::string::npos) continue;
      analysis_.giveUpSurge(entry, fmt::format("quota {} has no room for it", key));
      if (lacksRoom(quota, pod, 0))
        analysis_.report(*entry.workload, overQuotaFinding(*entry.workload, sample.method->consent, quota));
    }
  }

  // A controller that has tried to create a pod shows what it was told.
  std::optional<DryRunAnswer> lastAnswerToOwnerOf(const Pod& pod) const {
    const Controller* owner =
        pod.controller ? lookUp(analysis_.snapshot.controllers, pod.controller->uid) : nullptr;
    if (owner == nullptr || owner->problem.empty() || owner->problem.find("quota") != std::string::npos)
      return {};
    const bool webhookIsDown = owner->problem.find("failed calling") != std::string::npos;
    return DryRunAnswer{webhookIsDown ? Kind::webhookIsDown : Kind::refused, owner->problem};
  }

  void judgeEviction(MovingWorkload& entry, const PlannedMove& sample, const DryRunAnswer& answer) {
    entry.isGuardedByWebhook = answer.isRefusal();
    if (!answer.isRefusal() && answer.kind != Kind::webhookIsDown) return;
    if (!sample.needsEviction() && !answer.isRefusal()) return;
    // An operator's webhook refuses until it has made way. A policy has nobody behind it.
    const bool lasts = answer.kind == Kind::refused && sample.needsEviction() && !sample.method->guarded;
    const std::string cause =
        fmt::format("the eviction of its pod {} is refused now: {}", sample.pod->name, answer.message);
    if (answer.kind == Kind::webhookIsDown) {
      judgeProblem(analysis_, *entry.workload, {},
                   ReplacementProblem{codes::webhookDown, cause, "Fix that webhook."});
    } else if (lasts) {
      analysis_.report(entry, codes::evictionRefused, cause,
                       "Change the policy, or exempt the kubeconfig's user from it.");
    } else {
      analysis_.report(
          entry, codes::evictionGuarded, cause,
          fmt::format("The rollout keeps asking, since an operator may then move the pod itself. It stops "
                      "after {} without progress.",
                      formatDuration(analysis_.settings.timeout)));
    }
  }

  Analysis& analysis_;
  std::string lineage_;
  std::vector<std::pair<MovingWorkload*, const PlannedMove*>> samples_;
  Table<Names> openDomains_;  // by topology key
  std::vector<DryRun> writes_;
  std::vector<Listener> listeners_;
};

}  // namespace

void rehearse(Analysis& analysis) {
  if (analysis.input.rehearse) Rehearsal(analysis).run();
}

void checkReplacements(Analysis& analysis) {
  for (const MovingWorkload& entry : analysis.moving) {
    if (!entry.replacement) continue;
    const bool stopsFirst = std::ranges::any_of(entry.moves, &PlannedMove::stopsFirst);
    const Method& method = *entry.moves.front().method;
    if (!stopsFirst && method.isForcedSurge()) continue;
    // No surge would finish, and only stopping the pod first or leaving it gives it up.
    const Consent consent = stopsFirst ? method.consent : Consent{};
    judgeProblem(analysis, *entry.workload, consent, problemOf(*entry.replacement, stopsFirst));
  }
}

}  // namespace snp::preflight
