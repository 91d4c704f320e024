#include "plan/moving/method.h"

#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "plan/overrides.h"
#include "plan/removal/local_data.h"

namespace snp {
namespace {

// Karpenter's annotation can hold a duration, which counts from the pod's start.
std::optional<Duration> protectionLeft(const Pod& pod, WallTime now) {
  const std::string& asked = valueOf(pod.annotations, keys::doNotDisrupt);
  const auto length = asked.empty() ? std::nullopt : parseDuration(asked);
  const Duration left = length ? pod.startedAt.value_or(now) + *length - now : 0s;
  return left > 0s ? std::optional(left) : std::nullopt;
}

bool asksNotToBeDisrupted(const Pod& pod) {
  const std::string& autoscaler = valueOf(pod.annotations, keys::safeToEvict);
  return valueOf(pod.annotations, keys::doNotDisrupt) == "true" || autoscaler == "false" ||
         autoscaler == "on-completion" || valueOf(pod.labels, keys::clusterApiDrain) == "wait-completed";
}

bool pins(const Selector& selector, std::string_view key) {
  return std::ranges::any_of(selector.requirements, [&](const Requirement& r) {
    return r.key == key && r.op == Requirement::Operator::in && r.values.size() == 1;
  });
}

bool pinsToOneNode(const std::vector<NodeTerm>& terms) {
  return terms.size() == 1 &&
         (pins(terms[0].fields, "metadata.name") || pins(terms[0].labels, keys::hostname));
}

bool forbidsEveryEviction(const Budget& budget) {
  return (budget.maxUnavailable && budget.maxUnavailable->value == 0) ||
         (budget.minAvailable && budget.minAvailable->percent && budget.minAvailable->value >= 100);
}

std::optional<Finding> blocker(const char* code, const Workload& workload, std::string cause,
                               std::string wayOn) {
  return Finding{Severity::blocker,  code, workload.key(), std::move(cause), std::move(wayOn),
                 "rollout.overrides"};
}

std::optional<Finding> budgetBlocker(const Workload& workload, const Pod& pod, const Method& method) {
  if (method.move == Move::forceDelete || pod.phase == PodPhase::pending) return std::nullopt;
  if (method.budgets.size() > 1) {
    std::vector<std::string> budgets;
    for (const Budget* budget : method.budgets) budgets.push_back(budget->key());
    return blocker(
        "two-budgets", workload,
        fmt::format("its pods match the budgets {}, and Kubernetes evicts no pod that has more than one",
                    join(budgets, " and ")),
        fmt::format("Leave one budget, or {}.", overrideHint(workload, "move: forceDelete")));
  }
  if (method.budgets.empty() || method.budgets.front()->operatorOwned) return std::nullopt;
  const Budget& budget = *method.budgets.front();
  // A detached pod would slip past such a budget, so surging takes the user's word.
  if (!forbidsEveryEviction(budget) || (method.chosenByUser && method.move == Move::surge))
    return std::nullopt;
  return blocker(
      "budget-forbids", workload,
      fmt::format("budget {} has {}, which forbids every eviction", budget.key(),
                  budget.maxUnavailable ? "maxUnavailable: 0" : "minAvailable: 100%"),
      fmt::format("Relax the budget, or {}.",
                  overrideHint(workload, workload.canSurge() ? "move: surge" : "move: forceDelete")));
}

int64_t usageUnder(std::string_view quotaName, const PodSpec& spec) {
  if (quotaName == "pods" || quotaName == "count/pods") return 1;
  const Resources* amounts = &spec.requests;
  if (quotaName.starts_with("limits.")) amounts = &spec.limits;
  if (quotaName.starts_with("limits.") || quotaName.starts_with("requests.")) {
    quotaName.remove_prefix(quotaName.find('.') + 1);
  }
  const auto found = amounts->find(quotaName);
  return found == amounts->end() ? 0 : found->second;
}

}  // namespace

MethodChooser::MethodChooser(const Snapshot& snapshot, const RolloutSettings& settings, Self self,
                             WallTime now)
    : snapshot_(snapshot), settings_(settings), self_(std::move(self)), now_(now), namespaces_(snapshot) {}

Names MethodChooser::update(const Changes& changes, WallTime now) {
  now_ = now;
  return namespaces_.update(changes);
}

std::string MethodChooser::selectsOnHash(const Workload& workload, const Pod& pod,
                                         const Method& method) const {
  const std::string_view label = workload.traits.hashLabel;
  if (std::string name = namespaces_.selectingByLabel(pod, label); !name.empty()) return name;
  for (const Budget* budget : method.budgets) {
    if (budget->selector->mentions(label)) return "budget " + budget->key();
  }
  return workload.controller->routesByHash;
}

Method MethodChooser::choose(const Workload& workload, const Pod& pod) const {
  Method method;
  method.budgets = namespaces_.budgetsOf(pod);
  // Helm and other package tools set no owner reference, so one on a budget points to an operator.
  const bool operatorBudget = method.budgets.size() == 1 && method.budgets.front()->operatorOwned;
  method.guarded = operatorBudget || hasEvictionWebhook(pod);
  method.nodeBound = workload.controller == nullptr && (pinsToOneNode(pod.spec->nodeAffinity) ||
                                                        pod.spec->nodeSelector.contains(keys::hostname));

  const Override asked = overrideFor(settings_, workload, pod);
  method.evictAfter = asked.evictAfter;
  method.allowGap = asked.allowGap;
  method.allowDataLoss = asked.givesUpData();
  method.ignoreHealth = asked.ignoreHealth;
  method.chosenByUser = asked.move.has_value();

  method.protectedFor = protectionLeft(pod, now_);
  // Waiting makes sense only for a pod that can end by itself, or that a person was asked about.
  const bool waits = pod.spec->runsToCompletion || method.protectedFor || asksNotToBeDisrupted(pod);
  const bool skipped = valueOf(pod.labels, keys::clusterApiDrain) == "skip";
  // No other node could start its replacement, and we never delete a claim.
  const bool endsWithItsVolume = asked.allowDataLoss && !waits && isPinnedByVolume(snapshot_, pod);
  method.move = asked.move.value_or(skipped || endsWithItsVolume ? Move::leave
                                    : waits                      ? Move::wait
                                                                 : Move::surge);
  if (workload.canSurge()) method.whyNoSurge = whyNoSurge(workload, pod, method);
  if (method.move == Move::surge && (!workload.canSurge() || !method.whyNoSurge.empty()))
    method.move = Move::evict;
  const bool inCanary = workload.controller != nullptr && workload.controller->inCanary;
  const bool goesRegardless = asked.move == Move::evict || asked.move == Move::forceDelete;
  method.awaitsCanary = inCanary && !goesRegardless && method.move != Move::leave;
  method.blocker = blockerOf(workload, pod, method);
  return method;
}

std::string MethodChooser::whyNoSurge(const Workload& workload, const Pod& pod, const Method& method) const {
  if (Detachment::of(pod)) return {};
  const std::string_view label = workload.traits.hashLabel;
  if (!pod.labels.contains(label) || workload.controller->selector.mentions(label))
    return fmt::format("its pod has no {} label to remove", label);
  if (const std::string selector = selectsOnHash(workload, pod, method); !selector.empty())
    return fmt::format("{} selects on {}", selector, label);
  if (method.chosenByUser && method.move == Move::surge) return {};
  if (method.chosenByUser && method.move == Move::evict) return "an override says so";
  if (workload.controller->recreate) return "its strategy is Recreate";
  if (workload.controller->maxSurge.value == 0) return "its maxSurge is 0";
  for (const auto& name : pod.claims) {
    const Claim* claim = lookUp(snapshot_.claims, pod.ns + "/" + name);
    if (claim == nullptr || claim->singleNode) return fmt::format("its volume {} is ReadWriteOnce", name);
  }
  return {};
}

std::optional<Finding> MethodChooser::blockerOf(const Workload& workload, const Pod& pod,
                                                const Method& method) const {
  if (method.move == Move::leave || pod.terminating()) return std::nullopt;
  if (const std::string& asked = valueOf(pod.annotations, keys::move);
      !asked.empty() && !method.chosenByUser) {
    return blocker("bad-annotation", workload, fmt::format(R"(its annotation {} is "{}")", keys::move, asked),
                   "Set it to surge, evict, wait, leave or forceDelete.");
  }
  if (pod.ns == self_.ns && pod.name == self_.name && (!method.chosenByUser || method.move == Move::wait)) {
    return blocker("own-pod", workload, fmt::format("its pod {} runs this very process", pod.name),
                   "Run the rollout from a machine outside this pool.");
  }
  if (const auto claim = method.allowDataLoss ? std::nullopt : claimKeptOnNodeOf(snapshot_, pod)) {
    return dataLossFinding(
        workload.ns, workload.name,
        fmt::format("its volume {} exists only on node {}, and would die with it", *claim, pod.node));
  }
  const bool bare = workload.bare && !Detachment::of(pod);
  // `kubectl run` leaves restartPolicy at Always; a bare pod that sets another, such as a CI job's, ends.
  if (bare && !method.chosenByUser && method.move != Move::wait) {
    return blocker(
        "no-controller", workload, "it has no controller, so nothing would start it again",
        fmt::format("Put it in a Deployment. To give it up, {}.", overrideHint(workload, "move: evict")));
  }
  if (method.move == Move::wait && !method.evictAfter) return std::nullopt;
  return budgetBlocker(workload, pod, method);
}

bool MethodChooser::hasEvictionWebhook(const Pod& pod) const {
  const Labels* namespaceLabels = lookUp(snapshot_.namespaces, pod.ns);
  return std::ranges::any_of(snapshot_.webhooks, [&](const auto& configuration) {
    return std::ranges::any_of(configuration.second, [&](const Webhook& webhook) {
      // The object selector sees the Eviction, which has no labels, and not the pod.
      return webhook.onEviction && webhook.objects.matches({}) &&
             (namespaceLabels == nullptr || webhook.namespaces.matches(*namespaceLabels));
    });
  });
}

std::string wayPastCanary(const Workload& workload) {
  return fmt::format("Promote or abort the canary. To have its pods evicted one at a time meanwhile, {}.",
                     overrideHint(workload, "move: evict"));
}

const Quota* exhaustedQuota(const Snapshot& snapshot, const Pod& pod, int extra) {
  for (const auto& [key, quota] : inNamespace(snapshot.quotas, pod.ns)) {
    if (quota.scoped) continue;
    for (const auto& [name, hard] : quota.hard) {
      const int64_t each = usageUnder(name, *pod.spec);
      const auto used = quota.used.find(name);
      if (each > 0 && (used == quota.used.end() ? 0 : used->second) + each * extra > hard) return &quota;
    }
  }
  return nullptr;
}

}  // namespace snp
