#include <algorithm>

#include "model/offers.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/moves/moves.h"
#include "plan/moving/placeholders.h"

namespace snp {
namespace {

constexpr Duration updateStuckAfter = 30s;

// Our watches of pods and of their controllers run apart, so a new pod can be seen before its owner.
bool ownerNotSeenYet(const Workload& workload) {
  const Controller* controller = workload.controller;
  if (controller == nullptr) return workload.traits.builtIn;
  const auto& owner = controller->owner;
  return controller->traits.adoptsPods && owner && owner->traits.builtIn && !owner->traits.hashLabel.empty();
}

bool updateStalls(Turn& turn) {
  const WorkloadStatus& status = turn.status;
  // Between two looks an update can replace a pod and leave every count as it was.
  const auto newest = std::ranges::max_element(turn.workload.pods, {}, &Pod::createdAt);
  const std::string& subject = newest != turn.workload.pods.end() ? (*newest)->uid : turn.workload.uid;
  const MoveTimers::Counts counts{status.attached, status.ready, static_cast<int>(status.podsToMove.size())};
  const auto unchangedFor = [&](Duration length) {
    return turn.decision.timers.hasHeld(MoveCondition::updateUnchanged, subject, length, counts);
  };
  const bool podFails = status.slowestPod != nullptr && isFailing(*status.slowestPod);
  // Our own moves change the counts, so a workload that was broken beforehand stays stuck without a wait.
  return unchangedFor(turn.view.settings.readyTimeout) ||
         (podFails && (unchangedFor(updateStuckAfter) || turn.memory.baseline.broken));
}

bool waitsForUpdate(Turn& turn, const PodToMove& toMove) {
  const Workload& workload = turn.workload;
  const Controller* controller = workload.controller;
  if (controller == nullptr || controller->isAtRest()) return false;
  if (toMove.method.awaitsCanary) {
    turn.waitFor(MoveCondition::canaryRuns,
                 {fmt::format("the canary of {} {} to end", workload.kind, workload.key()),
                  adviceOf(canaryFinding(workload, codes::canaryRunning, ""))});
    return true;
  }
  if (controller->hasSeenLastEdit() &&
      (controller->inCanary || isUpdateStuck(*controller, updateStalls(turn))))
    return false;
  turn.waitFor(MoveCondition::updateRuns,
               {fmt::format("the update of {} {} to finish", workload.kind, workload.key())});
  return true;
}

}  // namespace

bool isDue(Turn& turn, const PodToMove& toMove) {
  const Method& method = toMove.method;
  if (toMove.detached || method.blocker || ownerNotSeenYet(turn.workload)) return false;
  // Until it is adopted again, a reattached pod does not name the ReplicaSet to give it back to.
  if (turn.workload.canSurge() && !toMove.pod->controller) return false;
  if (method.nodeBound && turn.round.isBusy(toMove.pod->node)) return false;
  if (method.move != Move::wait) return true;
  const Instant startedAt = turn.round.memory.startedAt.value_or(turn.view.now);
  return method.evictAfter && turn.decision.timers.hasPassed(startedAt + *method.evictAfter);
}

bool mayStart(Turn& turn, const PodToMove& toMove) {
  if (surplusPods(turn.status) > 0 || (turn.acted && turn.status.attached > desiredPods(turn))) return false;
  if (turn.round.paused || !turn.status.otherRollout.empty() || waitsForUpdate(turn, toMove)) return false;
  const auto& refusal = turn.memory.replacementRefusal;
  if ((refusal && !turn.decision.timers.hasPassed(refusal->at + retryAfterRefusal)) || !turn.hasFreeWrite())
    return false;
  Dependencies& dependencies = turn.decision.dependencies;
  // A pod with an affinity waits for the next step, since the move of the pod that it follows may be refused.
  if (!toMove.pod->spec->affinity.empty() && turn.round.room.hasReservations()) {
    dependencies.freeWrite = true;
    return false;
  }
  dependencies.congestedNode = turn.round.room.congestedNodeFor(turn.view, *toMove.pod);
  return dependencies.congestedNode.empty();
}

bool placeholderStands(Turn& turn, const PodToMove& toMove) {
  if (!needsPlaceholder(turn.workload, *toMove.pod, toMove.method)) return true;
  auto placeholder = missingPlaceholder(turn.view.snapshot, turn.view.drain, turn.workload);
  if (!placeholder) return true;
  if (!std::exchange(turn.acted, true)) turn.round.actions.emplace_back(std::move(*placeholder));
  return false;
}

bool hasRoom(Turn& turn, const Pod& pod, const Fit& fit, bool pendingIsHarmless) {
  if (!fit.rulesOut(*pod.spec)) return true;
  turn.decision.dependencies.otherPods = true;
  const bool crowded = fit.obstacle == Fit::Obstacle::resources || fit.obstacle == Fit::Obstacle::hostPort;
  const bool tryAnyway = pendingIsHarmless || (turn.view.drain.mayGrow && crowded && turn.status.ready > 1);
  if (tryAnyway && !(crowded && turn.round.room.wouldPreempt(pod))) return true;
  turn.waitFor(MoveCondition::noNodeHasRoom,
               {.text = fmt::format("a node with room for {} ({})", pod.key(), fit.reason),
                .wayOn = "Add nodes, or choose a larger instance type.",
                .limit = turn.view.settings.readyTimeout});
  return false;
}

bool isAccepted(Turn& turn, const Finding& harm) {
  if (!harm.blocks()) return true;
  turn.decision.dependencies.otherPods = true;
  turn.waitFor(MoveCondition::harmNotAccepted,
               {.text = fmt::format("{} to be safe to move: {}", harm.subject, harm.cause),
                .wayOn = adviceOf(harm),
                .limit = turn.view.settings.readyTimeout});
  return false;
}

// A Secret can go at any time, so each pod that stops first has its own dry run.
std::optional<Replacement> replacementToRehearse(const Turn& turn, const PodToMove& toMove, bool stopsFirst) {
  const Pod& pod = *toMove.pod;
  const bool needsNone = stopsFirst ? allows(toMove.method.consent, codes::replacementRefused)
                                    : turn.memory.rehearsed || toMove.method.isForcedSurge();
  if (needsNone || !pod.controller) return std::nullopt;
  return Replacement{PodName::of(pod), *pod.controller, stopsFirst};
}

}  // namespace snp
