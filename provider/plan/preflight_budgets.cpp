#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/pod_index.h"
#include "plan/preflight_survey.h"

namespace snp::preflight {
namespace {

class BudgetCheck {
 public:
  explicit BudgetCheck(Survey& survey) : survey_(survey) {
    for (const auto& [key, pod] : survey.snapshot.pods) {
      if (!pod.finished() && !pod.terminating() && !Detachment::of(pod)) pods_.add(pod);
    }
  }

  void check(const MovingWorkload& entry, const Departure& departure) {
    const Method& method = *departure.method;
    const Pod& pod = *departure.pod;
    if (!departure.needsEviction() || method.budgets.size() != 1 || pod.phase == PodPhase::pending) return;
    const Budget& budget = *method.budgets.front();
    if (budget.operatorOwned || (method.blocker && method.blocker->code == "budget-forbids")) return;
    if (pod.ready) {
      checkReady(entry, departure, budget);
    } else if (!budget.alwaysEvictsUnready &&
               (budget.currentHealthy < budget.desiredHealthy || budget.syncFailed)) {
      survey_.report(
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

  void checkReady(const MovingWorkload& entry, const Departure& departure, const Budget& budget) {
    const Workload& workload = *entry.workload;
    const auto force = [&] { return overrideHint(workload, "move: forceDelete"); };
    // With a built-in controller, that status only means that the budget was seen before the controller was.
    if (budget.syncFailed && workload.controller == nullptr) {
      survey_.report(workload, Severity::blocker, "budget-never-allows",
                     fmt::format("Kubernetes cannot compute budget {} (SyncFailed), so it allows no eviction",
                                 budget.key()),
                     fmt::format("Give the budget a whole number as minAvailable, or {}.", force()),
                     "rollout.overrides");
      return;
    }
    const int extra = departure.move == Move::surge ? 1 : 0;
    const int pods = selected(entry, budget);
    if (budget.minAvailable && budget.minAvailable->roundedUp(pods) >= pods + extra) {
      survey_.report(
          workload, Severity::blocker, "budget-never-allows",
          fmt::format("budget {} has minAvailable: {} and selects {}, so it never allows an eviction",
                      budget.key(), budget.minAvailable->text(), counted(pods, "pod")),
          fmt::format("Add a replica, relax the budget, or {}.", force()), "rollout.overrides");
    } else if (budget.statusCurrent && budget.disruptionsAllowed == 0 &&
               budget.currentHealthy + extra <= budget.desiredHealthy) {
      survey_.report(workload, Severity::warning, "budget-spent",
                     fmt::format("budget {} allows no eviction now: it needs {} and has {}", budget.key(),
                                 counted(budget.desiredHealthy, "healthy pod"), budget.currentHealthy),
                     fmt::format("Mend its unready pods. The rollout waits {} for that, and then stops.",
                                 formatDuration(survey_.settings.timeout)));
    }
  }

  Survey& survey_;
  PodIndex pods_;
  std::map<const Budget*, int> selected_;
};

}  // namespace

void checkBudgets(Survey& survey) {
  if (survey.snapshot.budgets.empty()) return;
  BudgetCheck budgets(survey);
  for (const MovingWorkload& entry : survey.moving) {
    for (const Departure& departure : entry.departures) budgets.check(entry, departure);
  }
}

}  // namespace snp::preflight
