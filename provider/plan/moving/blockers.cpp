#include "plan/moving/blockers.h"

#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "plan/moving/quotas.h"
#include "plan/moving/workload_facts.h"
#include "plan/overrides.h"
#include "plan/removal/local_data.h"

namespace snp {
namespace {

// The blockers of one pod. Each function answers for one cause.
class PodBlockers {
 public:
  PodBlockers(const Snapshot& snapshot, const Workload& workload, const Pod& pod, const Method& method)
      : snapshot_(snapshot), workload_(workload), pod_(pod), method_(method) {}

  std::optional<Blocker> ofThePodItself(const Self& self) const {
    if (const std::string& asked = valueOf(pod_.annotations, keys::move);
        !asked.empty() && !method_.chosenByUser) {
      return lasting("bad-annotation", fmt::format(R"(its annotation {} is "{}")", keys::move, asked),
                     "Set it to surge, evict, wait, leave or forceDelete.");
    }
    if (pod_.ns == self.ns && pod_.name == self.name &&
        (!method_.chosenByUser || method_.move == Move::wait)) {
      return lasting("own-pod", fmt::format("its pod {} runs this very process", pod_.name),
                     "Run the rollout from a machine outside this pool.");
    }
    if (const auto claim = method_.allowDataLoss ? std::nullopt : claimKeptOnNodeOf(snapshot_, pod_)) {
      return Blocker{dataLossFinding(
          workload_.ns, workload_.name,
          fmt::format("its volume {} exists only on node {}, and would die with it", *claim, pod_.node))};
    }
    const bool bare = workload_.bare && !Detachment::of(pod_);
    // `kubectl run` leaves restartPolicy at Always; a bare pod that sets another, such as a CI job's, can
    // end.
    if (bare && !method_.chosenByUser && method_.move != Move::wait) {
      return lasting(
          "no-controller", "it has no controller, so nothing would start it again",
          fmt::format("Put it in a Deployment. To give it up, {}.", overrideHint(workload_, "move: evict")));
    }
    return std::nullopt;
  }

  std::optional<Blocker> ofItsClaims() const {
    for (const std::string& name : pod_.claims) {
      const Claim* claim = lookUp(snapshot_.claims, pod_.ns + "/" + name);
      if (claim == nullptr || !claim->deleting || method_.allowDataLoss) continue;
      return lasting(
          "claim-deleted",
          fmt::format("its claim {} has been deleted, and lasts only as long as a pod mounts it", name),
          fmt::format("Copy the data to another volume first. To give the data up, {}.",
                      overrideHint(workload_, "allowDataLoss: true")));
    }
    return std::nullopt;
  }

  std::optional<Blocker> ofItsQuotas() const {
    const bool isReplaced = pod_.ready && !workload_.bare && !pod_.spec->runsToCompletion &&
                            !method_.nodeBound && !Detachment::of(pod_);
    const Quota* quota = isReplaced ? exhaustedQuota(snapshot_, pod_, 0) : nullptr;
    return quota != nullptr ? std::optional(Blocker{overQuotaFinding(workload_, *quota), true})
                            : std::nullopt;
  }

  std::optional<Blocker> ofItsBudgets() const {
    if (method_.move == Move::forceDelete || pod_.phase == PodPhase::pending || method_.budgets.empty())
      return std::nullopt;
    if (method_.budgets.size() > 1) return twoBudgets();
    const Budget& budget = *method_.budgets.front();
    if (budget.operatorOwned) return std::nullopt;
    if (forbidsEveryEviction(budget)) return forbidding(budget);
    // A budget that has failed from the start never gets an observedGeneration.
    const bool isClosed = (budget.statusCurrent || budget.syncFailed) && budget.disruptionsAllowed == 0;
    if (!isClosed || (!pod_.ready && budget.alwaysEvictsUnready)) return std::nullopt;
    if (!budget.minAvailable && !budget.maxUnavailable) {
      return lasting(
          "budget-never-allows",
          fmt::format("budget {} has neither minAvailable nor maxUnavailable, so it allows no eviction",
                      budget.key()),
          wayPastBudget("Give the budget one of them", workload_, pod_));
    }
    return budget.syncFailed ? uncomputable(budget) : std::nullopt;
  }

 private:
  static bool forbidsEveryEviction(const Budget& budget) {
    return (budget.maxUnavailable && budget.maxUnavailable->value == 0) ||
           (budget.minAvailable && budget.minAvailable->percent && budget.minAvailable->value >= 100);
  }

  Blocker lasting(const char* code, std::string cause, std::string wayOn) const {
    return {
        {Severity::blocker, code, workload_.key(), std::move(cause), std::move(wayOn), "rollout.overrides"}};
  }

  Blocker passing(const char* code, std::string cause, std::string wayOn) const {
    return {lasting(code, std::move(cause), std::move(wayOn)).finding, true};
  }

  Blocker twoBudgets() const {
    std::vector<std::string> budgets;
    for (const Budget* budget : method_.budgets) budgets.push_back(budget->key());
    return lasting(
        "two-budgets",
        fmt::format("its pods match the budgets {}, and Kubernetes evicts no pod that has more than one",
                    join(budgets, " and ")),
        wayPastBudget("Keep only one of the budgets", workload_, pod_));
  }

  std::optional<Blocker> forbidding(const Budget& budget) const {
    // A detached pod would slip past such a budget, so surging takes the user's word.
    if (method_.chosenByUser && method_.move == Move::surge) return std::nullopt;
    std::string wayOn = "Relax the budget.";
    if (isStateless(workload_, pod_) && method_.whyNoSurge.empty()) {
      wayOn = fmt::format("Relax the budget, or {}.", overrideHint(workload_, "move: surge"));
    } else if (method_.guarded) {
      wayOn = "If its operator has closed the budget for a while, try again later. If not, relax it.";
    }
    return passing("budget-forbids",
                   fmt::format("budget {} has {}, which forbids every eviction", budget.key(),
                               budget.maxUnavailable ? "maxUnavailable: 0" : "minAvailable: 100%"),
                   wayOn);
  }

  // Kubernetes asks the controller of each selected pod for its replicas, even if that pod has finished.
  // Where we know all of them, the status only means that the budget was seen before one of them was.
  std::optional<Blocker> uncomputable(const Budget& budget) const {
    for (const auto& [key, other] : inNamespace(snapshot_.pods, pod_.ns)) {
      if (!other.controller || !budget.selector || !budget.selector->matches(other.labels)) continue;
      const OwnerReference& owner = *other.controller;
      if (snapshot_.controllers.contains(owner.uid) && !owner.traits.perNode) continue;
      const bool isOwn = owner.uid == workload_.uid;
      return passing(
          "budget-never-allows",
          fmt::format("budget {} selects the pod {} of {} {}, which has no count of replicas, so Kubernetes "
                      "cannot compute the budget (SyncFailed) and allows no eviction",
                      budget.key(), other.name, owner.kind, owner.name),
          isOwn ? "Give the budget a whole number as minAvailable."
                : "Narrow the budget's selector, or give it a whole number as minAvailable.");
    }
    return std::nullopt;
  }

  const Snapshot& snapshot_;
  const Workload& workload_;
  const Pod& pod_;
  const Method& method_;
};

}  // namespace

std::optional<Blocker> blockerOf(const Snapshot& snapshot, const Self& self, const Workload& workload,
                                 const Pod& pod, const Method& method) {
  if (method.move == Move::leave || pod.terminating()) return std::nullopt;
  const PodBlockers blockers(snapshot, workload, pod, method);
  if (auto blocker = blockers.ofThePodItself(self)) return blocker;
  if (method.move == Move::wait && !method.evictAfter) return std::nullopt;
  if (auto blocker = blockers.ofItsClaims()) return blocker;
  if (auto blocker = blockers.ofItsBudgets()) return blocker;
  return blockers.ofItsQuotas();
}

std::string wayPastBudget(const std::string& cure, const Workload& workload, const Pod& pod) {
  if (!isStateless(workload, pod)) return cure + ".";
  return fmt::format("{}, or {}.", cure, overrideHint(workload, "move: forceDelete"));
}

std::string wayPastRefusedReplacement(const Workload& workload) {
  return fmt::format(
      "Change the workload, or the policy. If the policy refuses only the kubeconfig's user, and admits the "
      "pods of the workload's controller, {}.",
      overrideHint(workload, "allowGap: true, move: evict"));
}

}  // namespace snp
