#include "plan/moving/observe.h"

#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/health/pod_health.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/capacity.h"
#include "plan/moving/index/room.h"
#include "plan/moving/rules.h"
#include "plan/moving/spread.h"
#include "plan/moving/stored_baselines.h"
#include "plan/overrides.h"

namespace snp {
namespace {

// A quota's status lags behind its pods, and a ReplicaSet backs off before it tries again.
constexpr Duration quotaPatience = 15s;
constexpr Duration keptOutPatience = 30s;

Baseline baselineOf(const DrainView& view, const WorkloadStatus& status, int desired) {
  Baseline baseline{.ready = status.steady, .customOwner = status.workload->controller == nullptr};
  baseline.broken = status.steady < desired || status.crashing;
  baseline.onlyShort = baseline.broken && status.steady > 0 && !status.crashing;
  std::vector<const Pod*> oldPods = status.workload->pods;
  std::erase_if(oldPods, [&](const Pod* pod) { return !view.nodes[pod->node].leaving; });
  noteBehaviour(baseline, oldPods, view.wallNow);
  return baseline;
}

// Empty if a part holds a separator of the annotation that it goes into.
std::vector<std::string> storedFormOf(const std::string& ns, const OwnerReference& owner) {
  std::vector<std::string> parts{ns, owner.apiVersion, owner.kind, owner.name};
  return join(parts, "").find_first_of(",:;") == std::string::npos ? parts : std::vector<std::string>{};
}

void remember(const DrainView& view, const WorkloadStatus& status, MoverMemory& memory) {
  const Workload& workload = *status.workload;
  const Controller* controller = workload.controller;
  const int desired = controller != nullptr ? controller->replicas : status.attached + status.terminating;
  auto [entry, firstSight] = memory.workloads.try_emplace(workload.uid);
  auto& known = entry->second;
  if (firstSight) {
    known.baseline = baselineOf(view, status, desired);
    if (const auto earlier = baselineOfOtherRollouts(view, workload.uid)) merge(known.baseline, *earlier);
  }
  if (workload.pods.empty()) return;
  known.key = workload.key();
  known.mostPods = std::max(known.mostPods, status.attached + status.terminating);
  known.edited |= controller != nullptr && controller->updating;
  // Lower the target on a scale-down and never raise it again, or an HPA would keep cancelling withdrawals.
  if (controller != nullptr && !controller->inCanary)
    known.readyBeforeMove = std::min(known.readyBeforeMove, controller->replicas);
  if (controller == nullptr) {
    const Pod& pod = *workload.pods.front();
    if (pod.controller && pod.controller->uid == workload.uid) {
      known.owner = pod.controller;
      // A pod that ends by itself, such as a CI runner, need have no successor.
      const bool isStoppedByUs = std::ranges::any_of(status.podsToMove, [](const PodToMove& toMove) {
        return toMove.method.move != Move::wait || toMove.method.evictAfter;
      });
      if (isStoppedByUs) known.baseline.owner = storedFormOf(pod.ns, *pod.controller);
    }
    known.podLabels = pod.labels;
  }
  if (!workload.pods.empty()) known.podAnnotations = workload.pods.front()->annotations;
  if (!status.keepsCount) known.baseline.ready = 0;
  known.hasMembers =
      status.keepsCount && known.baseline.broken && !isStateless(workload, *workload.pods.front());
  if (!status.keepsCount || status.podsToMove.empty()) return;
  // If it has recovered on the old nodes, the first look only met a bad moment.
  const bool isWhole = status.steadyOnLeaving >= desired && status.steady >= desired && !status.crashing;
  if (known.baseline.broken && isWhole) merge(known.baseline, baselineOf(view, status, desired));
  // A broken workload's new pods may be ready only between crashes, so only its old ones raise the bar. Nor
  // does a scale-up raise it during a withdrawal, or an HPA would keep cancelling that.
  const bool onlyOldPodsCount =
      known.baseline.broken || status.withdrawnAttached + status.withdrawnDetached > 0;
  const int proven =
      onlyOldPodsCount ? status.steadyOnLeaving : std::max(status.steady, status.steadyOnLeaving);
  const int mostSeen = std::max(known.baseline.ready, proven);
  // Only a controller that we watch tells us that it wants fewer now.
  known.baseline.ready = controller != nullptr ? std::min(controller->replicas, mostSeen) : mostSeen;
}

// A member may have gone before this run began, so all that its controller will create are counted on.
int expectedMembers(const WorkloadStatus& status, const MoverMemory::OfWorkload& known) {
  const Workload& workload = *status.workload;
  const int desired = desiredPods(status, known);
  const bool createsPods = workload.controller != nullptr && workload.controller->problem.empty() &&
                           unreadyPodsBefore(workload, desired).empty();
  return createsPods ? desired : std::min(desired, known.mostPods);
}

// A workload that lacked ready pods at the start is owed too few to keep its members from stopping together.
// So a member that is on its way out or in is waited for, whatever is owed, for readyTimeout after each move.
void noteAwaitedMember(const DrainView& view, WorkloadStatus& status, MoverMemory::OfWorkload& known) {
  if (!known.hasMembers || !known.baseline.broken || known.givenUp || known.fewestWantedSinceMoved) return;
  const bool isMissing = status.attached + status.stranded < expectedMembers(status, known);
  const bool isComing = status.anyMayTurnReady || status.settled < status.ready;
  status.awaitsMember = (status.inFlight() || isMissing || isComing) &&
                        !known.timers.hasHeld(MoveCondition::memberAwaited, status.workload->uid,
                                              view.settings.readyTimeout, {known.moves});
}

void noteFewestWanted(const WorkloadStatus& status, MoverMemory::OfWorkload& known) {
  auto& fewestWanted = known.fewestWantedSinceMoved;
  if (!status.podsToMove.empty() || !status.stopping.empty()) {
    fewestWanted.reset();
  } else if (fewestWanted || (status.settled >= owedPods(status, known) && !status.awaitsMember)) {
    const int desired = desiredPods(status, known);
    fewestWanted = std::min(desired, fewestWanted.value_or(desired));
  }
}

bool refusedByQuota(const Snapshot& snapshot, const Pod& pod) {
  const auto note = Detachment::of(pod);
  const Controller* replicaSet = note ? lookUp(snapshot.controllers, note->replicaSetUid) : nullptr;
  return replicaSet != nullptr && replicaSet->problem.find("exceeded quota") != std::string::npos;
}

// If a quota has no room for even one extra pod, the workload cannot surge.
void noteRefusedSurge(const DrainView& view, const WorkloadStatus& status, MoverMemory::OfWorkload& known) {
  if (status.detached != 1) return;
  for (const PodToMove& toMove : status.podsToMove) {
    if (!toMove.detached || !refusedByQuota(view.snapshot, *toMove.pod)) continue;
    known.surgeRefused |=
        known.timers.hasHeld(MoveCondition::replacementOverQuota, toMove.pod->uid, quotaPatience);
  }
}

// Whether what keeps the replacement from starting is the workload's own trouble, and not the new nodes'.
bool isKeptOut(const WorkloadStatus& status, int required) {
  const Pod* pod = status.slowestPod;
  if (pod == nullptr) return status.attached < required;
  const Controller* controller = status.workload->controller;
  const bool isUntried = controller != nullptr && controller->updateRevision != controller->currentRevision &&
                         valueOf(pod->labels, keys::revisionHash) == controller->updateRevision;
  return !pod->ready && (isUntried || pod->reason() == "CreateContainerConfigError");
}

// Give a pod up only if its own workload keeps it from starting. Bad nodes must still roll back.
void noteGivenUp(const DrainView& view, const WorkloadStatus& status, MoverMemory::OfWorkload& known) {
  const Workload& workload = *status.workload;
  const Labels& labels = workload.controller != nullptr ? workload.controller->podLabels : known.podLabels;
  known.mayNotReturn |= status.mayNotReturn;
  if (workload.pods.empty()) {
    const Override asked = overrideFor(view.settings, {workload.ns, workload.kind, workload.name, labels});
    known.mayNotReturn |= consentOf(view.settings, asked).noReturn;
  }
  const int required = owedPods(status, known);
  if (!known.mayNotReturn || status.inFlight() || status.ready >= required || !isKeptOut(status, required))
    return;
  const Duration patience = std::min(keptOutPatience, view.settings.readyTimeout / 2);
  known.givenUp |= known.timers.hasHeld(MoveCondition::replacementKeptOut, workload.uid, patience);
}

void recallBaseline(const DrainView& view, const std::string& uid, MoverMemory& memory) {
  const auto stored = ourStoredBaseline(view, uid);
  if (!stored) return;
  auto& known = memory.workloads.try_emplace(uid, MoverMemory::OfWorkload{*stored}).first->second;
  // An emptied node may still have the count from before a scale-down, which must not cancel a withdrawal.
  if (known.withdrawals.empty()) merge(known.baseline, *stored);
  if (const auto& owner = stored->owner; !known.owner && owner.size() == 4) {
    known.key = owner[0] + "/" + owner[3];
    known.owner = OwnerReference{owner[1], owner[2], owner[3], uid};
  }
}

// A workload whose only pod has just gone is still owed one.
std::optional<Workload> podlessWorkload(const Snapshot& snapshot, const MoverMemory& memory,
                                        const std::string& uid) {
  const auto* known = lookUp(memory.workloads, uid);
  if (known == nullptr || (known->baseline.ready == 0 && !known->hasMembers)) return std::nullopt;
  if (const Controller* controller = lookUp(snapshot.controllers, uid)) {
    const bool podsCountForItsOwner = &leaderOf(snapshot, *controller) != controller;
    return podsCountForItsOwner ? std::nullopt : std::optional(Workload::ledBy(*controller));
  }
  if (!known->baseline.customOwner) return std::nullopt;
  const auto parts = split(known->key.empty() ? "?/" + uid : known->key, '/');
  return Workload{uid, known->owner ? known->owner->kind : "", parts.front(), parts.back()};
}

bool hasPodToMove(const DrainView& view, const Workload& workload) {
  return std::ranges::any_of(workload.pods, [&](const Pod* pod) {
    return departs(view, *pod) || pod->withdrawn || isDetachedBy(*pod, view.drain.lineage);
  });
}

// If an operator starts a node-bound pod again after its eviction, let it stay, like a DaemonSet's pod.
void excuseReturnedPods(const DrainView& view, const MoverMemory::OfWorkload& known, WorkloadStatus& status) {
  std::erase_if(status.podsToMove, [&](const PodToMove& toMove) {
    const bool cameBack = known.clearedNodes.contains(toMove.pod->node) &&
                          view.history.of(*toMove.pod).appearedDuringRun && toMove.method.budgets.empty();
    if (cameBack) status.podsThatStay.insert(toMove.pod->uid);
    return cameBack;
  });
}

WorkloadStatus assess(const DrainView& view, const Workload& workload, MoverMemory& memory) {
  const auto* earlier = lookUp(memory.workloads, workload.uid);
  WorkloadStatus status = statusOf(view, workload, earlier != nullptr ? earlier->withdrawals : Table<int>{});
  if (earlier != nullptr) excuseReturnedPods(view, *earlier, status);
  remember(view, status, memory);
  auto& known = memory.workloads.at(workload.uid);
  known.timers.advance(view.now);
  if (status.changesIn) known.timers.setAlarm(view.now + *status.changesIn);
  noteGivenUp(view, status, known);
  noteAwaitedMember(view, status, known);
  noteFewestWanted(status, known);
  noteRefusedSurge(view, status, known);
  return status;
}

}  // namespace

Observation observe(const DrainView& view, const Names& workloadUids, MoverMemory& memory) {
  if (!memory.startedAt) memory.startedAt = view.now - view.drain.age;
  Observation seen;
  for (const auto& uid : workloadUids) {
    recallBaseline(view, uid, memory);
    const Workload* workload = lookUp(view.index.workloads(), uid);
    if (workload != nullptr && podHeldBackBySpread(*workload) != nullptr) {
      memory.heldBySpread.insert(uid);
    } else {
      memory.heldBySpread.erase(uid);
    }
    if (auto podless = workload == nullptr ? podlessWorkload(view.snapshot, memory, uid) : std::nullopt)
      workload = &seen.podless.emplace_back(std::move(*podless));
    if (workload == nullptr || workload->staysOnNode) continue;
    if (memory.workloads.contains(uid) || hasPodToMove(view, *workload))
      seen.statuses.push_back(assess(view, *workload, memory));
  }
  // The workload with the most pods left will end last, so it is first in line for the step's writes.
  std::ranges::stable_sort(seen.statuses, std::greater<>(), [](const WorkloadStatus& status) {
    return std::tuple(status.priority(), status.podsToMove.size());
  });
  if (!memory.byPriority) memory.byPriority = roomIsTight(view, seen.statuses);
  return seen;
}

bool provesNewNodes(const DrainView& view, const MoverMemory& memory, const std::string& workloadUid) {
  const Workload* workload = lookUp(view.index.workloads(), workloadUid);
  if (workload == nullptr || workload->staysOnNode) return false;
  const bool hasComeUp = std::ranges::any_of(workload->pods, [&](const Pod* pod) {
    return pod->serving() && !view.nodes[pod->node].leaving &&
           (view.nodes[pod->node].arrival || view.history.of(*pod).appearedDuringRun);
  });
  return hasComeUp && (memory.workloads.contains(workloadUid) || hasPodToMove(view, *workload) ||
                       ourStoredBaseline(view, workloadUid));
}

}  // namespace snp
