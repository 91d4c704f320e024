#include "plan/method/blockers.h"

#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "plan/data_folders.h"
#include "plan/method/quotas.h"
#include "plan/method/workload_facts.h"
#include "plan/overrides.h"
#include "plan/removal/local_data.h"

namespace snp {
namespace {

// The obstacles of one pod. Each function answers for one cause.
class PodObstacles {
 public:
  PodObstacles(const Snapshot& snapshot, const Workload& workload, const Pod& pod, const Method& method)
      : snapshot_(snapshot), workload_(workload), pod_(pod), method_(method) {}

  std::optional<Obstacle> ofItsAnnotation() const {
    const std::string& asked = valueOf(pod_.annotations, keys::move);
    if (asked.empty() || method_.chosenByUser) return std::nullopt;
    return lasting(codes::badAnnotation, fmt::format(R"(its annotation {} is "{}")", keys::move, asked),
                   "Set it to surge, evict, wait, leave or forceDelete.");
  }

  std::optional<Obstacle> ofBeing(const Self& self) const {
    const bool isSelf = pod_.ns == self.ns && pod_.name == self.name;
    if (!isSelf || method_.move == Move::leave || (method_.chosenByUser && method_.move != Move::wait))
      return std::nullopt;
    return lasting(codes::ownPod, fmt::format("its pod {} runs this very process", pod_.name),
                   "Run the rollout from a machine outside this pool.");
  }

  std::optional<Obstacle> ofItsVolumes() const {
    const auto claim = claimKeptOnNodeOf(snapshot_, pod_);
    if (!claim) return std::nullopt;
    return Obstacle{localVolumeFinding(
        workload_, method_.consent,
        fmt::format("its volume {} exists only on node {}, and would die with it", *claim, pod_.node))};
  }

  std::optional<Obstacle> ofItsFolders() const {
    const Folder* folder = dataFolderOf(workload_, pod_);
    if (folder == nullptr) return std::nullopt;
    return Obstacle{localFilesFinding(workload_, method_.consent, *folder, "node " + pod_.node)};
  }

  std::optional<Obstacle> ofItsClaims() const {
    for (const std::string& name : pod_.claims) {
      const Claim* claim = lookUp(snapshot_.claims, pod_.ns + "/" + name);
      if (claim == nullptr || !claim->deleting) continue;
      return lasting(
          codes::claimDeleted,
          fmt::format("its claim {} has been deleted, and lasts only as long as a pod mounts it", name),
          "Copy the data to another volume first.");
    }
    return std::nullopt;
  }

  std::optional<Obstacle> ofItsOwner() const {
    // `kubectl run` leaves restartPolicy at Always. A pod that sets another, such as a CI job's, is meant to
    // end.
    const bool isMeantToEnd = pod_.spec->runsToCompletion && method_.move == Move::wait;
    if (!workload_.bare || Detachment::of(pod_) || isMeantToEnd) return std::nullopt;
    return lasting(codes::noController, "it has no controller, so nothing would start it again",
                   "Put it in a Deployment.");
  }

  std::optional<Obstacle> ofBeingLeft() const {
    if (!pod_.serving() || method_.nodeBound) return std::nullopt;
    return lasting(codes::gap, fmt::format("its pod {} will stop with its machine", pod_.name),
                   isPinnedByVolume(snapshot_, pod_)
                       ? "Its volume ties it to that node, so it starts again only once its claim is deleted."
                       : "Let it move.");
  }

  std::optional<Obstacle> ofItsRevision() const {
    const std::string next = pod_.ready || pod_.withdrawn ? nextRevisionOf(workload_, pod_) : "";
    if (next.empty()) return std::nullopt;
    const std::string change =
        fmt::format("its pod {} would come back as another revision, {}", pod_.name, next);
    if (isRevisionProven(workload_, next)) return lasting(codes::newRevision, change, "");
    Obstacle obstacle = lasting(codes::stuckUpdate, change + ", which no ready pod runs",
                                "Finish the update, or undo it with `kubectl rollout undo`.");
    obstacle.mayPass = workload_.controller->updating;
    return obstacle;
  }

  std::optional<Obstacle> ofItsQuotas() const {
    const bool isReplaced = pod_.ready && !workload_.bare && !pod_.spec->runsToCompletion &&
                            !method_.nodeBound && !Detachment::of(pod_);
    const Quota* quota = isReplaced ? exhaustedQuota(snapshot_, pod_, 0) : nullptr;
    return quota != nullptr
               ? std::optional(Obstacle{overQuotaFinding(workload_, method_.consent, *quota), true})
               : std::nullopt;
  }

  std::optional<Obstacle> ofItsBudgets() const {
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
      return Obstacle{budgetFinding(
          workload_, pod_, codes::budgetNeverAllows,
          fmt::format("budget {} has neither minAvailable nor maxUnavailable, so it allows no eviction",
                      budget.key()),
          "Give the budget one of them.")};
    }
    return budget.syncFailed ? uncomputable(budget) : std::nullopt;
  }

 private:
  static bool forbidsEveryEviction(const Budget& budget) {
    return (budget.maxUnavailable && budget.maxUnavailable->value == 0) ||
           (budget.minAvailable && budget.minAvailable->percent && budget.minAvailable->value >= 100);
  }

  Obstacle lasting(FindingCode code, std::string cause, std::string wayOn) const {
    return {findingOn(workload_, method_.consent, code, std::move(cause), std::move(wayOn))};
  }

  Obstacle passing(FindingCode code, std::string cause, std::string wayOn) const {
    return {lasting(code, std::move(cause), std::move(wayOn)).finding, true};
  }

  Obstacle twoBudgets() const {
    std::vector<std::string> budgets;
    for (const Budget* budget : method_.budgets) budgets.push_back(budget->key());
    return {budgetFinding(
        workload_, pod_, codes::twoBudgets,
        fmt::format("its pods match the budgets {}, and Kubernetes evicts no pod that has more than one",
                    join(budgets, " and ")),
        "Keep only one of the budgets.")};
  }

  std::optional<Obstacle> forbidding(const Budget& budget) const {
    // A detached pod would slip past such a budget, so surging takes the user's word.
    if (method_.isForcedSurge()) return std::nullopt;
    Obstacle obstacle =
        passing(codes::budgetForbids,
                fmt::format("budget {} has {}, which forbids every eviction", budget.key(),
                            budget.maxUnavailable ? "maxUnavailable: 0" : "minAvailable: 100%"),
                method_.guarded
                    ? "If its operator has closed the budget for a while, try again later. If not, relax it."
                    : "Relax the budget.");
    if (isStateless(workload_, pod_) && method_.whyNoSurge.empty())
      obstacle.finding = offering(std::move(obstacle.finding), workload_, {.move = Move::surge});
    return obstacle;
  }

  // Kubernetes asks the controller of each selected pod for its replicas, even if that pod has finished.
  // Where we know all of them, the status only means that the budget was seen before one of them was.
  std::optional<Obstacle> uncomputable(const Budget& budget) const {
    for (const auto& [key, other] : inNamespace(snapshot_.pods, pod_.ns)) {
      if (!other.controller || !budget.selector || !budget.selector->matches(other.labels)) continue;
      const OwnerReference& owner = *other.controller;
      if (snapshot_.controllers.contains(owner.uid) && !owner.traits.perNode) continue;
      const bool isOwn = owner.uid == workload_.uid;
      return passing(
          codes::budgetNeverAllows,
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

std::vector<Obstacle> obstaclesOf(const Snapshot& snapshot, const Self& self, const Workload& workload,
                                  const Pod& pod, const Method& method) {
  std::vector<Obstacle> found;
  if (pod.terminating()) return found;
  const auto add = [&](std::optional<Obstacle> obstacle) {
    if (obstacle) found.push_back(std::move(*obstacle));
  };
  const PodObstacles obstacles(snapshot, workload, pod, method);
  add(obstacles.ofItsAnnotation());
  add(obstacles.ofBeing(self));
  add(obstacles.ofItsVolumes());
  add(obstacles.ofItsFolders());
  if (method.move == Move::wait && !method.evictAfter) return found;

  add(obstacles.ofItsClaims());
  add(obstacles.ofItsOwner());
  add(obstacles.ofItsRevision());
  if (method.move == Move::leave) {
    add(obstacles.ofBeingLeft());
    return found;
  }
  add(obstacles.ofItsBudgets());
  add(obstacles.ofItsQuotas());
  return found;
}

Finding budgetFinding(const Workload& workload, const Pod& pod, FindingCode code, std::string cause,
                      std::string wayOn) {
  Finding finding = findingOn(workload, {}, code, std::move(cause), std::move(wayOn));
  return isStateless(workload, pod) ? offering(std::move(finding), workload, {.move = Move::forceDelete})
                                    : finding;
}

}  // namespace snp
