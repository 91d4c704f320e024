#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/method/blockers.h"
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
    const bool asksToEvict = planned.needsEviction();
    const bool asksBudget = asksToEvict || method.heldByBudget;
    if (!asksBudget || method.blocker || method.budgets.size() != 1 || pod.phase == PodPhase::pending) return;
    const Budget& budget = *method.budgets.front();
    if (!pod.ready) {
      if (asksToEvict && holdsUnready(budget)) checkUnready(entry, pod, budget);
    } else if (method.guarded) {
      checkOperators(entry, planned, budget);
    } else {
      checkReady(entry, planned, budget);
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

  std::vector<const Pod*> podsUnder(const Budget& budget) {
    std::vector<const Pod*> found;
    if (!budget.selector) return found;
    for (const size_t place : pods_.matching(budget.ns, *budget.selector)) found.push_back(&pods_.at(place));
    return found;
  }

  void checkUnready(const MovingWorkload& entry, const Pod& pod, const Budget& budget) {
    const bool isStuck = analysis_.isStuck(pod);
    analysis_.report(
        *entry.workload,
        budgetFinding(
            *entry.workload, pod, isStuck ? codes::budgetHoldsUnready : codes::waitsForPod,
            fmt::format("its pod {} is not ready, and budget {} refuses to let it go with {} of {} healthy",
                        pod.name, budget.key(), budget.currentHealthy, budget.desiredHealthy),
            "Fix the pod, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget."));
  }

  static bool isClosed(const PlannedMove& planned, const Budget& budget) {
    const int extra = planned.surges() ? 1 : 0;
    return budget.statusCurrent && budget.disruptionsAllowed == 0 &&
           budget.currentHealthy + extra <= budget.desiredHealthy;
  }

  // A stuck pod without which the budget stays closed, or null.
  const Pod* stuckPodThatCloses(const PlannedMove& planned, const Budget& budget) {
    const Pod* stuck = nullptr;
    int mayBeHealthy = planned.surges() ? 1 : 0;
    for (const Pod* pod : podsUnder(budget)) {
      if (analysis_.isStuck(*pod)) {
        stuck = pod;
      } else {
        ++mayBeHealthy;
      }
    }
    return mayBeHealthy <= budget.desiredHealthy ? stuck : nullptr;
  }

  void reportSpent(const MovingWorkload& entry, const PlannedMove& planned, const Budget& budget,
                   const Pod* stuck) {
    const std::string state =
        fmt::format("budget {} allows no eviction now: it needs {} and has {}", budget.key(),
                    counted(budget.desiredHealthy, "healthy pod"), budget.currentHealthy);
    if (stuck == nullptr) {
      analysis_.report(entry, codes::waitsForPod, state,
                       fmt::format("The rollout waits {} for its pods to turn ready, and then stops.",
                                   formatDuration(analysis_.settings.timeout)));
      return;
    }
    analysis_.report(*entry.workload, budgetFinding(*entry.workload, *planned.pod, codes::budgetSpent,
                                                    fmt::format("{}, and its pod {} is not coming up ({})",
                                                                state, stuck->name, stuck->reason()),
                                                    "Fix that pod, or relax the budget."));
  }

  // An operator hands a primary's role to another pod of the same budget, workload or owner.
  bool hasSuccessor(const Workload& workload, const Pod& pod, const Budget& budget) {
    const auto mayTakeOver = [&](const Pod* other) {
      return other != &pod && !other->terminating() && !analysis_.isStuck(*other);
    };
    if (std::ranges::any_of(workload.pods, mayTakeOver)) return true;
    if (std::ranges::any_of(podsUnder(budget), mayTakeOver)) return true;
    const Controller* own = workload.controller;
    if (own == nullptr || !own->owner) return false;
    return std::ranges::any_of(analysis_.workloads, [&](const auto& entry) {
      const Controller* other = entry.second.controller;
      const bool isSibling = other != nullptr && other->kind == own->kind && other->owner &&
                             other->owner->uid == own->owner->uid;
      return isSibling && std::ranges::any_of(entry.second.pods, mayTakeOver);
    });
  }

  void checkOperators(const MovingWorkload& entry, const PlannedMove& planned, const Budget& budget) {
    if (!isClosed(planned, budget)) return;
    const Workload& workload = *entry.workload;
    const Pod& pod = *planned.pod;
    // These go when their operator has finished with the node, and need no successor.
    const bool goesWithItsNode = planned.move == Move::wait || planned.method->nodeBound;
    if (!goesWithItsNode && !analysis_.underWay && !hasSuccessor(workload, pod, budget)) {
      Finding finding = findingOn(
          workload, {}, codes::budgetNeverAllows,
          fmt::format("budget {} holds its pod {} until another takes over, and it has no other that could",
                      budget.key(), pod.name),
          "Add an instance, or have its operator drop the budget.");
      // With no ready peer, there is no quorum to lose.
      analysis_.report(workload, offering(std::move(finding), workload, {.move = Move::forceDelete}));
    } else if (const Pod* stuck = goesWithItsNode ? nullptr : stuckPodThatCloses(planned, budget)) {
      reportSpent(entry, planned, budget, stuck);
    } else {
      // With no owner reference it may also be a person's, which nothing will open.
      analysis_.report(
          entry, budget.operatorOwned || planned.method->nodeBound ? codes::waitedFor : codes::operatorBudget,
          fmt::format("budget {} holds its pod {}, until an operator lets it go", budget.key(), pod.name),
          fmt::format("The rollout cordons the node, waits for that, and stops after {} without progress.",
                      formatDuration(analysis_.settings.timeout)));
    }
  }

  void checkReady(const MovingWorkload& entry, const PlannedMove& planned, const Budget& budget) {
    const int extra = planned.surges() ? 1 : 0;
    const int pods = selected(entry, budget);
    if (budget.minAvailable && budget.minAvailable->roundedUp(pods) >= pods + extra) {
      analysis_.report(
          *entry.workload,
          budgetFinding(
              *entry.workload, *planned.pod, codes::budgetNeverAllows,
              fmt::format("budget {} has minAvailable: {} and selects {}, so it never allows an eviction",
                          budget.key(), budget.minAvailable->text(), counted(pods, "pod")),
              "Add a replica, or relax the budget."));
    } else if (isClosed(planned, budget)) {
      reportSpent(entry, planned, budget, stuckPodThatCloses(planned, budget));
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
