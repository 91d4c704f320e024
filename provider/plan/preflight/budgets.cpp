#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/moving/blockers.h"
#include "plan/preflight/analysis.h"
#include "plan/scheduling/pod_index.h"

namespace snp::preflight {
namespace {

// A budget that wants no healthy pod treats an unready one like any other.
bool holdsUnready(const Budget& budget) {
  const bool isMet = budget.desiredHealthy > 0 && budget.currentHealthy >= budget.desiredHealthy;
  return !budget.alwaysEvictsUnready && !isMet && budget.disruptionsAllowed == 0;
}

class BudgetCheck {
 public:
  explicit BudgetCheck(Analysis& analysis) : analysis_(analysis) {
    for (const auto& [key, pod] : analysis.snapshot.pods) {
      if (!pod.finished() && !pod.terminating() && !Detachment::of(pod)) pods_.add(pod);
    }
  }

  void check(const MovingWorkload& entry, const PlannedMove& planned) {
    const Method& method = *planned.method;
    const Pod& pod = *planned.pod;
    const bool asksBudget = planned.needsEviction() || method.heldByBudget;
    if (!asksBudget || method.blocker || method.budgets.size() != 1 || pod.phase == PodPhase::pending) return;
    const Budget& budget = *method.budgets.front();
    if (method.guarded) {
      checkOperators(entry, planned, budget);
    } else if (pod.ready) {
      checkReady(entry, planned, budget);
    } else if (holdsUnready(budget)) {
      analysis_.report(
          *entry.workload, Severity::warning, "budget-holds-unready",
          fmt::format("its pod {} is not ready, and budget {} refuses to let it go with {} of {} healthy",
                      pod.name, budget.key(), budget.currentHealthy, budget.desiredHealthy),
          "Mend the pod, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget.");
    }
  }

 private:
  // The pods that the budget will select once the workload is whole.
  int selected(const MovingWorkload& entry, const Budget& budget) {
    const auto [known, isNew] = selected_.try_emplace(&budget);
    if (isNew && budget.selector)
      known->second = static_cast<int>(pods_.matching(budget.ns, *budget.selector).size());
    const Controller* controller = entry.workload->controller;
    return known->second + (controller != nullptr ? std::max(0, controller->replicas - entry.attached) : 0);
  }

  // With no owner reference it may also be a person's, which nothing will open.
  void checkOperators(const MovingWorkload& entry, const PlannedMove& planned, const Budget& budget) {
    const int extra = planned.move == Move::surge ? 1 : 0;
    if (budget.disruptionsAllowed > 0 || budget.currentHealthy + extra > budget.desiredHealthy) return;
    analysis_.report(
        *entry.workload, budget.operatorOwned ? Severity::note : Severity::warning, "operator-budget",
        fmt::format("budget {} holds its pod {}, until an operator lets it go", budget.key(),
                    planned.pod->name),
        fmt::format("The rollout cordons the node, waits for that, and stops after {} without progress.",
                    formatDuration(analysis_.settings.timeout)));
  }

  void checkReady(const MovingWorkload& entry, const PlannedMove& planned, const Budget& budget) {
    const Workload& workload = *entry.workload;
    const int extra = planned.move == Move::surge ? 1 : 0;
    const int pods = selected(entry, budget);
    if (budget.minAvailable && budget.minAvailable->roundedUp(pods) >= pods + extra) {
      analysis_.report(
          workload, Severity::blocker, "budget-never-allows",
          fmt::format("budget {} has minAvailable: {} and selects {}, so it never allows an eviction",
                      budget.key(), budget.minAvailable->text(), counted(pods, "pod")),
          wayPastBudget("Add a replica, or relax the budget", workload, *planned.pod), "rollout.overrides");
    } else if (budget.statusCurrent && budget.disruptionsAllowed == 0 &&
               budget.currentHealthy + extra <= budget.desiredHealthy) {
      analysis_.report(workload, Severity::warning, "budget-spent",
                       fmt::format("budget {} allows no eviction now: it needs {} and has {}", budget.key(),
                                   counted(budget.desiredHealthy, "healthy pod"), budget.currentHealthy),
                       fmt::format("Mend its unready pods. The rollout waits {} for that, and then stops.",
                                   formatDuration(analysis_.settings.timeout)));
    }
  }

  Analysis& analysis_;
  PodIndex pods_;
  std::map<const Budget*, int> selected_;
};

}  // namespace

void checkBudgets(Analysis& analysis) {
  if (analysis.snapshot.budgets.empty()) return;
  BudgetCheck budgets(analysis);
  for (const MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) budgets.check(entry, planned);
  }
}

}  // namespace snp::preflight
