#include "plan/moving/observe.h"

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/health/pod_health.h"
#include "plan/moving/room.h"

namespace snp {
namespace {

// A quota's status lags behind its pods, and a ReplicaSet backs off before it tries again.
constexpr Duration quotaPatience = 15s;

void merge(Baseline& into, const Baseline& other) {
  const bool wasCrashing = into.wasCrashing() && other.wasCrashing();
  into.ready = std::max(into.ready, other.ready);
  into.broken &= other.broken;
  into.onlyShort = into.broken && !wasCrashing;
  into.customOwner |= other.customOwner;
  into.restartsPerDay = std::max(into.restartsPerDay, other.restartsPerDay);
  into.lapsesPerDay = std::max(into.lapsesPerDay, other.lapsesPerDay);
}

// Nodes carry the baselines of our earlier runs and batches, and those of other rollouts, which may have a
// pod on the move. Ours go into `memory`, and theirs are returned.
Baselines recallBaselines(const DrainView& view, const NodeMarksCache& nodeMarks, MoverMemory& memory) {
  Baselines ofOtherRollouts;
  for (const auto& [name, node] : view.snapshot.nodes) {
    const bool ours = markedBy(node) == view.drain.lineage || view.drain.leaving.contains(name);
    if (!ours && !view.otherRollouts.includes(markedBy(node))) continue;
    for (const auto& [uid, baseline] : nodeMarks.marksOf(node).baselines) {
      Baseline& known =
          ours ? memory.workloads.try_emplace(uid, MoverMemory::OfWorkload{baseline}).first->second.baseline
               : ofOtherRollouts.try_emplace(uid, baseline).first->second;
      merge(known, baseline);
    }
  }
  return ofOtherRollouts;
}

Baseline baselineOf(const DrainView& view, const WorkloadStatus& status, int desired) {
  Baseline baseline{.ready = status.steady, .customOwner = status.workload->controller == nullptr};
  baseline.broken = status.steady < desired || status.crashing;
  baseline.onlyShort = baseline.broken && status.steady > 0 && !status.crashing;
  std::vector<const Pod*> oldPods = status.workload->pods;
  std::erase_if(oldPods, [&](const Pod* pod) { return !view.drain.leaving.contains(pod->node); });
  noteBehaviour(baseline, oldPods, view.wallNow);
  return baseline;
}

void remember(const DrainView& view, const WorkloadStatus& status, const Baselines& ofOtherRollouts,
              MoverMemory& memory) {
  const Workload& workload = *status.workload;
  const Controller* controller = workload.controller;
  const int desired = controller != nullptr ? controller->replicas : status.attached + status.terminating;
  auto [entry, firstSight] = memory.workloads.try_emplace(workload.uid);
  auto& known = entry->second;
  if (firstSight) {
    known.baseline = baselineOf(view, status, desired);
    if (const Baseline* earlier = lookUp(ofOtherRollouts, workload.uid)) merge(known.baseline, *earlier);
  }
  if (workload.pods.empty()) return;
  known.key = workload.key();
  known.mostPods = std::max(known.mostPods, status.attached);
  known.edited |= controller != nullptr && controller->updating;
  if (controller == nullptr) known.owner = workload.pods.front()->controller;
  if (!status.keepsCount) known.baseline.ready = 0;
  if (!status.keepsCount || status.podsToMove.empty()) return;
  // A broken workload's new pods may be ready only between crashes, so only its old ones raise the bar.
  const int proven =
      known.baseline.broken ? status.steadyOnLeaving : std::max(status.steady, status.steadyOnLeaving);
  const int mostSeen = std::max(known.baseline.ready, proven);
  // Only a controller that we watch tells us that it wants fewer now.
  known.baseline.ready = controller != nullptr ? std::min(controller->replicas, mostSeen) : mostSeen;
}

void noteFewestWanted(const WorkloadStatus& status, MoverMemory::OfWorkload& known) {
  auto& fewestWanted = known.fewestWantedSinceMoved;
  if (!status.podsToMove.empty() || !status.stopping.empty()) {
    fewestWanted.reset();
  } else if (fewestWanted || status.settled >= requiredReadyPods(status, known)) {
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
void noteRefusedSurge(const DrainView& view, const WorkloadStatus& status, MoverMemory& memory) {
  if (status.detached != 1) return;
  for (const PodToMove& toMove : status.podsToMove) {
    if (!toMove.detached || !refusedByQuota(view.snapshot, *toMove.pod)) continue;
    if (memory.timers.heldFor(MoveCondition::replacementOverQuota, toMove.pod->uid) >= quotaPatience)
      memory.workloads.at(status.workload->uid).surgeRefused = true;
  }
}

// A workload whose only pod has just gone is still owed one.
void addPodless(const Snapshot& snapshot, const MoverMemory& memory, Table<Workload>& workloads) {
  for (const auto& [uid, known] : memory.workloads) {
    if (known.baseline.ready == 0 || workloads.contains(uid)) continue;
    if (const Controller* controller = lookUp(snapshot.controllers, uid)) {
      workloads[uid] = {uid, controller->kind, controller->ns, controller->name, controller};
    } else if (known.baseline.customOwner) {
      const auto parts = split(known.key.empty() ? "?/" + uid : known.key, '/');
      workloads[uid] = {uid, known.owner ? known.owner->kind : "", parts.front(), parts.back()};
    }
  }
}

std::vector<WorkloadStatus> assess(const DrainView& view, const Table<Workload>& workloads,
                                   MoverMemory& memory, const Baselines& ofOtherRollouts,
                                   Names& podsThatStay) {
  std::vector<WorkloadStatus> statuses;
  for (const auto& [uid, workload] : workloads) {
    const auto leaves = [&](const Pod* pod) { return departs(view.drain, *pod); };
    const auto* known = lookUp(memory.workloads, uid);
    if (workload.staysOnNode || (known == nullptr && std::ranges::none_of(workload.pods, leaves))) continue;
    WorkloadStatus status = statusOf(view, workload);
    // A node-bound pod that its operator starts again is as good as a DaemonSet's.
    std::erase_if(status.podsToMove, [&](const PodToMove& toMove) {
      const bool cameBack = known != nullptr && known->clearedNodes.contains(toMove.pod->node) &&
                            view.history.appearedDuringRun(*toMove.pod) && toMove.method.budgets.empty();
      if (cameBack) podsThatStay.insert(toMove.pod->uid);
      return cameBack;
    });
    remember(view, status, ofOtherRollouts, memory);
    noteFewestWanted(status, memory.workloads.at(uid));
    noteRefusedSurge(view, status, memory);
    statuses.push_back(std::move(status));
  }
  std::ranges::stable_sort(statuses, std::greater<>(), &WorkloadStatus::priority);
  return statuses;
}

bool canaryHasPassed(const DrainView& view, const std::vector<WorkloadStatus>& statuses) {
  return view.drain.goingBack || std::ranges::any_of(statuses, [&](const WorkloadStatus& status) {
           return std::ranges::any_of(status.workload->pods, [&](const Pod* pod) {
             return pod->serving() && !view.drain.leaving.contains(pod->node) &&
                    (view.drain.arrivals.contains(pod->node) || view.history.appearedDuringRun(*pod));
           });
         });
}

}  // namespace

Observation observe(const DrainView& view, const NodeMarksCache& nodeMarks, MoverMemory& memory) {
  if (!memory.startedAt) memory.startedAt = view.now;
  memory.timers.advance(view.now);
  Observation seen;
  seen.ofOtherRollouts = recallBaselines(view, nodeMarks, memory);
  seen.workloads = groupWorkloads(view.snapshot);
  addPodless(view.snapshot, memory, seen.workloads);
  seen.statuses = assess(view, seen.workloads, memory, seen.ofOtherRollouts, seen.podsThatStay);
  if (!memory.byPriority) memory.byPriority = Room(view, seen.statuses).isTight();
  memory.canaryPassed = memory.canaryPassed || canaryHasPassed(view, seen.statuses);
  return seen;
}

int desiredPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known) {
  if (const Controller* controller = status.workload->controller)
    return controller->deleting ? 0 : controller->replicas;
  return known.replicas.value_or(std::numeric_limits<int>::max());
}

int requiredReadyPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known) {
  if (!status.keepsCount) return 0;
  // A pod that was stranded beforehand is already missing from the baseline.
  const int owed = std::min(desiredPods(status, known) - status.stranded, known.baseline.ready);
  if (!known.fewestWantedSinceMoved) return owed;
  // The pods of a later scale-up were never on the old nodes.
  return status.ignoreHealth ? 0 : std::min(owed, *known.fewestWantedSinceMoved);
}

}  // namespace snp
