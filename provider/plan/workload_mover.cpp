#include "plan/workload_mover.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/detaching.h"
#include "plan/fences.h"
#include "plan/spread.h"

namespace snp {
namespace {

constexpr Duration evictionRetry = 5s;
// A budget's status follows its pods within this time, and so does a quota's.
constexpr Duration statusLag = 3s;
constexpr Duration updateStuckAfter = 30s;

// Our watches of pods and of their controllers run apart, so a new pod can be seen before its owner.
bool ownerNotSeenYet(const Workload& workload) {
  if (const Controller* controller = workload.controller) {
    return controller->owner && controller->owner->apiVersion == "apps/v1" &&
           controller->owner->kind == "Deployment";
  }
  return std::ranges::any_of(workload.pods, [](const Pod* pod) {
    return pod->controller && pod->controller->apiVersion == "apps/v1";
  });
}

int64_t ordinalOf(const Pod& pod) {
  return parseInteger(std::string_view(pod.name).substr(pod.name.rfind('-') + 1)).value_or(0);
}

// A ReplicaSet is about to delete its surplus, past any budget, and may pick ready pods.
int doomedPods(const Standing& standing) {
  const Workload& workload = *standing.workload;
  if (!workload.isDeployment() || workload.controller->updating) return 0;
  return std::max(0, standing.attached - workload.controller->replicas);
}

bool refusedByQuota(const Snapshot& snapshot, const Pod& pod) {
  const auto note = Detachment::of(pod);
  const Controller* replicaSet = note ? lookUp(snapshot.controllers, note->replicaSetUid) : nullptr;
  return replicaSet != nullptr && replicaSet->problem.find("exceeded quota") != std::string::npos;
}

bool quotaWillBeFreed(const Round& round, const std::string& ns) {
  const auto isGoing = [&](const auto& entry) {
    return entry.second.ns == ns && (entry.second.terminating() || Detachment::of(entry.second));
  };
  const auto willGo = [&](const Action& action) {
    const auto* detach = std::get_if<Detach>(&action);
    return detach != nullptr && detach->patch.pod.ns == ns;
  };
  return std::ranges::any_of(round.step.actions, willGo) ||
         std::ranges::any_of(round.at.snapshot.pods, isGoing);
}

}  // namespace

WorkloadMover::WorkloadMover(Round& round, Standing& standing)
    : round_(round),
      at_(round.at),
      standing_(standing),
      workload_(*standing.workload),
      memory_(round.memory.workloads[workload_.uid]) {
  // A guarded pod may be a primary, whose operator lets it go only after the others.
  const auto turn = [&](const Resident& resident) {
    const auto& budgets = resident.method.budgets;
    const bool held = resident.method.guarded && !budgets.empty() && budgets.front()->disruptionsAllowed == 0;
    return std::tuple(held, round.memory.refusals.contains(resident.pod->uid), -ordinalOf(*resident.pod));
  };
  std::ranges::stable_sort(standing_.residents, {}, turn);
}

int WorkloadMover::desired() const {
  if (workload_.controller != nullptr)
    return workload_.controller->deleting ? 0 : workload_.controller->replicas;
  return memory_.replicas.value_or(std::numeric_limits<int>::max());
}

int WorkloadMover::need() const {
  if (!standing_.keepsCount) return 0;
  // A pod that was stranded beforehand is already missing from the baseline.
  return std::min(desired() - standing_.stranded, memory_.baseline.ready);
}

int WorkloadMover::threshold() const {
  const bool hopeful = standing_.keepsCount && at_.now - memory_.lastMoveAt < at_.settings.readyTimeout;
  return std::max(need(), hopeful ? std::min(desired() - standing_.stranded, memory_.hopedFor) : 0);
}

bool WorkloadMover::isMoving() const {
  return acted_ || standing_.detached > 0 || !standing_.stopping.empty() || standing_.settled < need();
}

bool WorkloadMover::hasMovesLeft() const {
  return std::ranges::any_of(standing_.residents, [&](const Resident& resident) {
    return isDue(resident) && !resident.method.guarded && !round_.memory.refusals.contains(resident.pod->uid);
  });
}

bool WorkloadMover::isDue(const Resident& resident) const {
  const Method& method = resident.method;
  if (resident.detached || method.blocker || ownerNotSeenYet(workload_)) return false;
  // Until it is adopted again, a reattached pod does not name the ReplicaSet to give it back to.
  if (workload_.isDeployment() && !resident.pod->controller) return false;
  if (method.nodeBound && round_.busyNodes.contains(resident.pod->node)) return false;
  return method.move != Move::wait ||
         (method.evictAfter && at_.now - round_.memory.startedAt.value_or(at_.now) >= *method.evictAfter);
}

bool WorkloadMover::surges(const Resident& resident) const {
  return workload_.isDeployment() && resident.method.whyNoSurge.empty() && !memory_.surgeRefused;
}

void WorkloadMover::finishMoves() {
  for (const auto& resident : standing_.residents) {
    if (resident.detached) {
      finishDetached(resident);
      continue;
    }
    const Pod& pod = *resident.pod;
    if (pod.ready || !isDue(resident) || !round_.hold.empty() || !fenceStands(pod)) continue;
    if (standing_.keepsCount && !hasRoom(pod, round_.room.instead(pod), true)) continue;
    evict(resident);
  }
}

void WorkloadMover::finishDetached(const Resident& resident) {
  const Pod& pod = *resident.pod;
  const bool wanted = at_.drain.leaving.contains(pod.node) || memory_.rebalanced.contains(pod.uid);
  if (refusedByQuota(at_.snapshot, pod) && standing_.detached == 1 &&
      round_.memory.timers.heldFor(pod.uid + " quota") >= 5 * statusLag) {
    memory_.surgeRefused = true;
  }
  if (!wanted || memory_.surgeRefused || changedSinceDetached(workload_, pod)) {
    if (auto patch = reattachPatch(at_.snapshot, pod)) {
      round_.step.actions.emplace_back(Reattach{std::move(*patch)});
      acted_ = reattached_ = true;
      return;
    }
  }
  const bool replaced =
      standing_.settled - doomedPods(standing_) > threshold() && standing_.reachable.value_or(1) > 0;
  if ((pod.ready && !replaced && desired() > 0) || resident.method.blocker || !evict(resident)) return;
  --standing_.detached;
  ++releasing_;
  if (pod.ready) --standing_.settled;
}

bool WorkloadMover::mayStart() {
  if (doomedPods(standing_) > 0 || (acted_ && standing_.attached > desired())) return false;
  if (!round_.hold.empty() || !standing_.rival.empty() || round_.startsLeft <= 0) return false;
  const Controller* controller = workload_.controller;
  if (controller == nullptr) return true;
  if (controller->observedGeneration >= controller->generation && (!controller->updating || isUpdateStuck()))
    return true;
  wait("update", fmt::format("the update of {} {} to finish", workload_.kind, workload_.key()));
  return false;
}

bool WorkloadMover::isUpdateStuck() {
  const Duration unchanged =
      round_.memory.timers.heldFor(fmt::format("{} updating {} {} {}", workload_.uid, standing_.attached,
                                               standing_.ready, standing_.residents.size()));
  const bool troubled = standing_.laggard != nullptr && isTroubled(*standing_.laggard);
  // Once it has been found stuck, our own moves must not make it look alive again.
  return workload_.controller->stalled || unchanged >= at_.settings.readyTimeout ||
         (troubled && (unchanged >= updateStuckAfter || memory_.baseline.broken));
}

bool WorkloadMover::fenceStands(const Pod& pod) {
  if (!standing_.keepsCount || !toleratesCordon(pod)) return true;
  auto fence = missingFence(at_.snapshot, at_.drain, workload_);
  if (!fence) return true;
  if (!acted_) round_.step.actions.emplace_back(std::move(*fence));
  acted_ = true;
  return false;
}

bool WorkloadMover::startSurges() {
  bool started = false;
  for (const auto& resident : standing_.residents) {
    const Pod& pod = *resident.pod;
    if (reattached_ || !pod.ready || !isDue(resident) || !surges(resident)) continue;
    Fit fit;
    if (!mayStart() || !fenceStands(pod)) break;
    const Verdict verdict = judgeSurge(resident, fit);
    evictsInstead_ = verdict == Verdict::never;
    if (verdict != Verdict::now) break;
    round_.room.reserve(pod, fit);
    round_.step.actions.emplace_back(Detach{detachPatch(workload_, pod, at_.drain.lineage)});
    noteMove();
    ++standing_.detached;
    ++detaching_;
    started = true;
  }
  return started;
}

WorkloadMover::Verdict WorkloadMover::judgeSurge(const Resident& resident, Fit& fit) {
  const Pod& pod = *resident.pod;
  const Controller& deployment = *workload_.controller;
  const int maxSurge = std::max(1, deployment.maxSurge.roundedUp(deployment.replicas));
  const int extra = std::max(0, standing_.attached - deployment.replicas) + standing_.detached + releasing_;
  const bool forced = resident.method.chosenByUser && resident.method.move == Move::surge;
  if (extra >= maxSurge && (!forced || standing_.detached + releasing_ > 0)) {
    return deployment.updating ? fallBack("its stuck update has used up its maxSurge", false)
                               : Verdict::later;
  }
  if (const Quota* quota = round_.room.quotaAgainst(pod)) {
    return fallBack(fmt::format("quota {} is used up", quota->name), quotaWillBeFreed(round_, pod.ns));
  }
  fit = round_.room.beside(pod);
  if (fit.fits()) return Verdict::now;
  if (round_.room.instead(pod).fits()) return fallBack(fit.reason, false);
  // One extra pod that stays Pending does no harm, and is what makes an autoscaler add a node.
  return standing_.detached == 0 && hasRoom(pod, fit, true) ? Verdict::now : Verdict::later;
}

// Giving up on a surge costs capacity, so the obstacle must outlast all that could clear it.
WorkloadMover::Verdict WorkloadMover::fallBack(const std::string& obstacle, bool mayPass) {
  if (acted_ || standing_.inFlight()) return Verdict::later;
  if (!mayPass && round_.memory.timers.heldFor(workload_.uid + " no surge") >= statusLag)
    return Verdict::never;
  wait("surge", fmt::format("room for an extra pod of {} ({})", workload_.key(), obstacle));
  return Verdict::later;
}

bool WorkloadMover::hasRoom(const Pod& pod, const Fit& fit, bool harmless) {
  if (fit.fits() || !pod.spec->defaultScheduler) return true;
  const bool crowded = fit.obstacle == Fit::Obstacle::resources || fit.obstacle == Fit::Obstacle::hostPort;
  const bool tryAnyway = harmless || (at_.drain.mayGrow && crowded && standing_.ready > 1);
  if (tryAnyway && !(crowded && round_.room.wouldPreempt(pod))) return true;
  wait("room", fmt::format("a node with room for {} ({})", pod.key(), fit.reason), at_.settings.readyTimeout,
       "Add nodes, or choose a larger instance type.");
  return false;
}

bool WorkloadMover::startEviction() {
  bool started = false;
  for (const auto& resident : standing_.residents) {
    const Pod& pod = *resident.pod;
    if (!pod.ready || !isDue(resident) || (surges(resident) && !evictsInstead_)) continue;
    if (!standing_.keepsCount) {
      started |= round_.hold.empty() && evict(resident);
      continue;
    }
    if (acted_ || !mayStart() || standing_.inFlight() || standing_.settled < threshold() || !fenceStands(pod))
      break;
    if (!mayEvictReady(resident)) continue;
    const Fit fit = round_.room.instead(pod);
    if (!hasRoom(pod, fit, false) || !evict(resident)) continue;
    round_.room.reserve(pod, fit);
    noteMove();
    return true;
  }
  return started;
}

bool WorkloadMover::mayEvictReady(const Resident& resident) {
  const Pod& pod = *resident.pod;
  if (resident.method.allowGap) return true;
  const Controller* controller = workload_.controller;
  const bool stuckSurge = evictsInstead_ && controller->updating;
  if (standing_.ready <= 1 && (at_.settings.requireZeroDowntime || stuckSurge)) {
    wait("gap",
         fmt::format("a second ready pod of {}, since evicting {} would leave none", workload_.key(),
                     pod.name),
         at_.settings.readyTimeout, "Add a replica, or set allowGap for it in rollout.overrides.");
    return false;
  }
  if (controller == nullptr || !controller->ordered) return true;
  const auto unready = std::ranges::find_if(
      workload_.pods, [&](const Pod* other) { return !other->ready && ordinalOf(*other) < ordinalOf(pod); });
  if (unready == workload_.pods.end()) return true;
  wait("order",
       fmt::format("{} to be Ready, since its StatefulSet would not start {} again before that",
                   (*unready)->key(), pod.name),
       at_.settings.readyTimeout, "Mend that pod, or set allowGap for the StatefulSet in rollout.overrides.");
  return false;
}

bool WorkloadMover::evict(const Resident& resident) {
  const Pod& pod = *resident.pod;
  const bool pastBudget = resident.method.move == Move::forceDelete;
  const Budget* budget =
      pastBudget || resident.method.budgets.empty() ? nullptr : resident.method.budgets.front();
  const bool budgetAllows = budget != nullptr && budget->statusCurrent && budget->disruptionsAllowed > 0 &&
                            valueOf(round_.memory.budgetsAsked, budget->key()) != budget->resourceVersion;
  if (budget != nullptr && round_.budgetsUsed.contains(budget->key())) return false;
  if (const auto* refusal = lookUp(round_.memory.refusals, pod.uid)) {
    if (at_.now - refusal->at < evictionRetry && !(refusal->byBudget && budgetAllows)) return false;
  } else if (budget != nullptr && pod.ready && !budgetAllows &&
             round_.memory.timers.heldFor(pod.uid + " budget") < statusLag) {
    return false;
  }
  auto& planned = round_.memory.plannedEvictions[pod.uid] = {workload_.uid};
  if (budget != nullptr) {
    round_.budgetsUsed.insert(budget->key());
    planned.budget = budget->key();
    planned.budgetVersion = budget->resourceVersion;
  }
  if (resident.method.nodeBound) planned.clearsNode = pod.node;
  round_.step.actions.emplace_back(
      Evict{PodName::of(pod), pastBudget, standing_.keepsCount && !pod.ready ? pod.resourceVersion : ""});
  acted_ = true;
  return true;
}

void WorkloadMover::noteMove() {
  if (standing_.detached == 0) memory_.hopedFor = standing_.ready;
  memory_.lastMoveAt = at_.now;
  --round_.startsLeft;
  acted_ = true;
}

bool WorkloadMover::rebalance() {
  if (!workload_.isDeployment() || !standing_.residents.empty() || isMoving() ||
      standing_.laggard != nullptr || workload_.controller->updating) {
    return false;
  }
  const Pod* pod = podToRebalance(at_, workload_);
  if (pod == nullptr) return false;
  const bool spent = std::ssize(memory_.rebalanced) >= desired() && !memory_.rebalanced.contains(pod->uid);
  if (spent || !mayStart()) return false;
  const Resident resident{pod, at_.chooser.choose(workload_, *pod)};
  if (!isDue(resident) || !surges(resident) || standing_.attached > desired() ||
      round_.room.quotaAgainst(*pod) != nullptr || !round_.room.beside(*pod).fits()) {
    return false;
  }
  memory_.rebalanced.insert(pod->uid);
  round_.step.actions.emplace_back(Detach{detachPatch(workload_, *pod, at_.drain.lineage)});
  noteMove();
  return true;
}

}  // namespace snp
