#include "plan/method/method.h"

#include <algorithm>

#include "addons/add_on.h"
#include "base/text.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "plan/method/blockers.h"
#include "plan/method/workload_facts.h"
#include "plan/node_marks.h"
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

// A budget that Kubernetes cannot compute is closed by a fault, and guards nothing.
bool isHeldByBudget(const Method& method) {
  if (method.budgets.size() != 1) return false;
  const Budget& budget = *method.budgets.front();
  return budget.statusCurrent && !budget.syncFailed && budget.disruptionsAllowed == 0;
}

// A budget that selects further pods also opens when one more of them starts, which frees none from its work.
bool hasBudgetLetGo(const Method& method) {
  return std::ranges::all_of(method.budgets, [](const Budget* budget) {
    return budget->disruptionsAllowed > 0 && budget->currentHealthy <= 1;
  });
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
  method.guarded = method.budgets.size() == 1 && isKeptByOperator(*method.budgets.front(), workload, pod);
  const bool mayServeItsNode = workload.controller == nullptr || method.budgets.empty();
  const auto role = pod.spec->runsToCompletion ? addons::roleOf(pod) : std::nullopt;
  method.nodeBound =
      role == addons::Role::servesItsNode || (mayServeItsNode && servesItsNode(snapshot_, workload, pod));

  const Override asked = overrideFor(settings_, workload, pod);
  method.evictAfter = asked.evictAfter;
  method.consent = consentOf(settings_, asked);
  method.ignoreHealth = asked.ignoreHealth;
  method.chosenByUser = asked.move.has_value();

  method.gapIsUnavoidable = isStockSingleton(workload, pod) && namespaces_.servicesOf(pod).empty();
  method.changesIn = method.protectedFor = protectionLeft(pod, now_);
  // Waiting makes sense only for a pod that can end by itself, or that a person was asked about.
  const bool isProtected = method.protectedFor || asksNotToBeDisrupted(pod);
  const bool waits = !role && (pod.spec->runsToCompletion || isProtected) && hasWorkToFinish(pod, method);
  const bool skipped = valueOf(pod.labels, keys::clusterApiDrain) == "skip";
  // No other node could start its replacement, and we never delete a claim.
  const bool endsWithItsVolume = asked.allowDataLoss && !waits && isPinnedByVolume(snapshot_, pod);
  method.move = asked.move.value_or(skipped || endsWithItsVolume ? Move::leave
                                    : waits                      ? Move::wait
                                                                 : Move::surge);
  if (method.move == Move::wait && !isProtected && !method.chosenByUser && isRunByOperator(workload))
    deferToGuard(pod, method);

  if (workload.canSurge()) method.whyNoSurge = whyNoSurge(workload, pod, method);
  method.maySurge = workload.canSurge() && method.whyNoSurge.empty();
  if (method.move == Move::surge && !method.maySurge) method.move = Move::evict;
  const bool inCanary = workload.controller != nullptr && workload.controller->inCanary;
  const bool goesRegardless = asked.move == Move::evict || asked.move == Move::forceDelete;
  method.awaitsCanary = inCanary && !goesRegardless && method.move != Move::leave;
  for (Obstacle& obstacle : obstaclesOf(snapshot_, self_, workload, pod, method)) {
    if (!obstacle.finding.blocks()) {
      method.accepted.push_back(std::move(obstacle.finding));
    } else if (!method.blocker) {
      method.blocker = std::make_shared<const Finding>(std::move(obstacle.finding));
      method.blockerMayPass = obstacle.mayPass;
    }
  }
  return method;
}

// A pod that is still starting gets as long as a replacement would, since its Job counts an eviction as a
// failure.
bool MethodChooser::hasWorkToFinish(const Pod& pod, Method& method) const {
  if (cannotDoItsWork(pod)) return false;
  if (pod.phase != PodPhase::pending || pod.anyContainerRuns || !pod.startedAt) return true;
  const Duration left = *pod.startedAt + settings_.readyTimeout - now_;
  if (left > 0s) method.changesIn = std::min(left, method.changesIn.value_or(left));
  return left > 0s;
}

// An operator's pod that is never restarted can be a virtual machine or a disk's server, which does not end.
// It can also be a busy CI runner. So it goes only by the word of a guard that has held it.
void MethodChooser::deferToGuard(const Pod& pod, Method& method) const {
  const Node* node = lookUp(snapshot_.nodes, pod.node);
  method.heldByBudget = isHeldByBudget(method);
  if (node != nullptr && wasHeldByBudget(*node, pod.uid) && hasBudgetLetGo(method)) {
    method.move = Move::evict;
    method.nodeBound = true;
  } else {
    method.asksGuard = method.heldByBudget || hasEvictionWebhook(pod);
  }
}

std::string MethodChooser::whyNoSurge(const Workload& workload, const Pod& pod, const Method& method) const {
  if (Detachment::of(pod)) return {};
  const std::string_view label = workload.traits.hashLabel;
  if (!pod.labels.contains(label) || workload.controller->selector.mentions(label))
    return fmt::format("its pod has no {} label to remove", label);
  if (const std::string selector = selectsOnHash(workload, pod, method); !selector.empty())
    return fmt::format("{} selects on {}", selector, label);
  if (const Controller* adopter = namespaces_.adopterOf(pod, label))
    return fmt::format("{} {} would adopt the detached pod, and delete it", adopter->kind, adopter->name);
  if (method.nodeBound) return "it runs on one node only";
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

Finding canaryFinding(const Workload& workload, FindingCode code, std::string cause) {
  return offering(findingOn(workload, {}, code, std::move(cause), "Promote or abort the canary."), workload,
                  {.move = Move::evict});
}

}  // namespace snp
