#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/preflight/analysis.h"
#include "plan/scheduling/pod_index.h"

namespace snp::preflight {
namespace {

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
    if (!planned.needsEviction() || method.budgets.size() != 1 || pod.phase == PodPhase::pending) return;
    const Budget& budget = *method.budgets.front();
    if (budget.operatorOwned || (method.blocker && method.blocker->code == "budget-forbids")) return;
    if (pod.ready) {
      checkReady(entry, planned, budget);
    } else if (!budget.alwaysEvictsUnready &&
               (budget.currentHealthy < budget.desiredHealthy || budget.syncFailed)) {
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

  void checkReady(const MovingWorkload& entry, const PlannedMove& planned, const Budget& budget) {
    const Workload& workload = *entry.workload;
    const auto force = [&] { return overrideHint(workload, "move: forceDelete"); };
    // With a built-in controller, that status only means that the budget was seen before the controller was.
    if (budget.syncFailed && workload.controller == nullptr) {
      analysis_.report(
          workload, Severity::blocker, "budget-never-allows",
          fmt::format("Kubernetes cannot compute budget {} (SyncFailed), so it allows no eviction",
                      budget.key()),
          fmt::format("Give the budget a whole number as minAvailable, or {}.", force()),
          "rollout.overrides");
      return;
    }
    const int extra = planned.move == Move::surge ? 1 : 0;
    const int pods = selected(entry, budget);
    if (budget.minAvailable && budget.minAvailable->roundedUp(pods) >= pods + extra) {
      analysis_.report(
          workload, Severity::blocker, "budget-never-allows",
          fmt::format("budget {} has minAvailable: {} and selects {}, so it never allows an eviction",
                      budget.key(), budget.minAvailable->text(), counted(pods, "pod")),
          fmt::format("Add a replica, relax the budget, or {}.", force()), "rollout.overrides");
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
