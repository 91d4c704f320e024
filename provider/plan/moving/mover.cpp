#include "plan/moving/mover.h"

#include <algorithm>

#include "base/text.h"
#include "model/keys.h"
#include "plan/health/pod_health.h"
#include "plan/moving/fences.h"
#include "plan/moving/spread.h"
#include "plan/moving/workload_mover.h"

namespace snp {
namespace {

// Image pulls and start-up load on a node grow with the pods that start there at once.
constexpr int mostStartingPerNode = 16;

void merge(Baseline& into, const Baseline& other) {
  const bool wasCrashing = into.wasCrashing() && other.wasCrashing();
  into.ready = std::max(into.ready, other.ready);
  into.broken &= other.broken;
  into.onlyShort = into.broken && !wasCrashing;
  into.customOwner |= other.customOwner;
  into.restartsPerDay = std::max(into.restartsPerDay, other.restartsPerDay);
  into.lapsesPerDay = std::max(into.lapsesPerDay, other.lapsesPerDay);
}

MoverMemory::OfNode& marksOf(const Node& node, MoverMemory& memory) {
  MoverMemory::OfNode& known = memory.nodes[node.name];
  if (node.resourceVersion.empty() || known.resourceVersion != node.resourceVersion)
    known = {node.resourceVersion, NodeMarks::of(node)};
  return known;
}

// What the nodes say: ours from an earlier run or batch, and rivals', who may have a pod in flight.
void recallBaselines(const DrainView& view, MoverMemory& memory, Baselines& ofOtherRollouts) {
  for (const auto& [name, node] : view.snapshot.nodes) {
    const bool ours = markedBy(node) == view.drain.lineage || view.drain.leaving.contains(name);
    if (!ours && !view.otherRollouts.includes(markedBy(node))) continue;
    for (const auto& [uid, baseline] : marksOf(node, memory).marks.baselines) {
      merge(ours ? memory.workloads.try_emplace(uid, MoverMemory::OfWorkload{baseline}).first->second.baseline
                 : ofOtherRollouts.try_emplace(uid, baseline).first->second,
            baseline);
    }
  }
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
    statuses.push_back(std::move(status));
  }
  std::ranges::stable_sort(statuses, std::greater<>(), &WorkloadStatus::priority);
  return statuses;
}

// Cordons, baselines and hidden labels. No pod moves until the nodes carry them.
void markNodes(const DrainView& view, const std::vector<WorkloadStatus>& statuses, MoverMemory& memory,
               const Table<Labels>& toHide, Step& step) {
  Table<Baselines> baselines;
  for (const auto& status : statuses) {
    const std::string& uid = status.workload->uid;
    if (!status.keepsCount) continue;
    for (const auto& toMove : status.podsToMove)
      baselines[toMove.pod->node][uid] = memory.workloads.at(uid).baseline;
    for (const Pod* pod : status.stopping) baselines[pod->node][uid] = memory.workloads.at(uid).baseline;
  }
  for (const auto& [name, node] : view.snapshot.nodes) {
    const bool leaving = view.drain.leaving.contains(name);
    if (!leaving && markedBy(node) != view.drain.lineage) continue;
    MoverMemory::OfNode& known = marksOf(node, memory);
    NodeMarks marks = known.marks;
    marks.leaving |= leaving;
    marks.cordoned |= leaving;
    // A preference is not enough to keep another rollout's pods off the nodes of our later batches.
    if (marks.outdated && !marks.leaving) marks.cordoned = !view.otherRollouts.nodes().empty();
    if (leaving) {
      for (const auto& [uid, baseline] : baselines[name]) marks.baselines[uid] = baseline;
    }
    if (const Labels* labels = lookUp(toHide, name))
      marks.hiddenLabels.insert(labels->begin(), labels->end());
    if (marks == known.satisfies) continue;
    if (auto patch = patchToward(node, view.drain.lineage, marks)) {
      step.actions.emplace_back(std::move(*patch));
    } else {
      known.satisfies = std::move(marks);
    }
  }
}

// Our cordoned nodes hold back the replacements of another rollout's pods too.
std::vector<const Workload*> awaitingReplacements(const Table<Workload>& workloads, const MoverMemory& memory,
                                                  const Baselines& ofOtherRollouts) {
  std::vector<const Workload*> awaiting;
  for (const auto& [uid, workload] : workloads) {
    const auto* ours = lookUp(memory.workloads, uid);
    const Baseline* theirs = lookUp(ofOtherRollouts, uid);
    if (ours == nullptr && theirs == nullptr) continue;
    const int owed = std::max(ours != nullptr ? std::max(ours->baseline.ready, ours->hopedFor) : 0,
                              theirs != nullptr ? theirs->ready : 0);
    const bool surges = std::ranges::any_of(workload.pods, [](const Pod* pod) {
      return pod->annotations.contains(keys::detached) && !pod->terminating();
    });
    if (surges || std::ranges::count_if(workload.pods, &Pod::serving) < owed) awaiting.push_back(&workload);
  }
  return awaiting;
}

std::string holdForOtherRollouts(const DrainView& view) {
  for (const auto& name : view.otherRollouts.nodes()) {
    if (!view.snapshot.nodes.at(name).unschedulable) {
      return fmt::format("another pool's rollout to cordon its node {}", name);
    }
  }
  return {};
}

Names nodesWithOrdinaryPods(const std::vector<WorkloadStatus>& statuses) {
  Names nodes;
  for (const auto& status : statuses) {
    for (const auto& toMove : status.podsToMove) {
      if (!toMove.method.nodeBound) nodes.insert(toMove.pod->node);
    }
    for (const Pod* pod : status.stopping) nodes.insert(pod->node);
  }
  return nodes;
}

int startsLeft(const DrainView& view, const std::vector<WorkloadStatus>& statuses) {
  int left = mostStartingPerNode *
             std::max(1, static_cast<int>(view.snapshot.nodes.size() - view.drain.leaving.size()));
  for (const auto& status : statuses) {
    if (status.slowestPod != nullptr && !isFailing(*status.slowestPod)) left -= status.starting;
  }
  return left;
}

bool canaryHasPassed(const DrainView& view, const std::vector<WorkloadStatus>& statuses) {
  return view.drain.goingBack || std::ranges::any_of(statuses, [&](const WorkloadStatus& status) {
           return std::ranges::any_of(status.workload->pods, [&](const Pod* pod) {
             return pod->serving() && !view.drain.leaving.contains(pod->node) &&
                    (view.drain.arrivals.contains(pod->node) || view.history.appearedDuringRun(*pod));
           });
         });
}

// Until one pod has come up on the new nodes, an eviction could cost a pod that cannot be replaced.
void startCanary(std::vector<WorkloadMover*> movers, bool anyMoving) {
  if (anyMoving) return;
  std::ranges::stable_sort(movers, std::greater<>(),
                           [](const WorkloadMover* mover) { return mover->status().ready; });
  for (WorkloadMover* mover : movers) {
    if (mover->startEviction()) return;
  }
}

void startMoves(Round& round, std::vector<WorkloadMover>& movers) {
  std::vector<WorkloadMover*> inTurn;
  std::optional<int> tier;
  for (auto& mover : movers) {
    if (round.memory.byPriority.value_or(false) && tier && mover.status().priority() < *tier) break;
    if (!tier && mover.hasMovesLeft()) tier = mover.status().priority();
    mover.startSurges();
    inTurn.push_back(&mover);
  }
  if (round.memory.canaryPassed) {
    for (WorkloadMover* mover : inTurn) mover->startEviction();
    return;
  }
  startCanary(inTurn, std::ranges::any_of(movers, [](const WorkloadMover& mover) {
                return mover.status().keepsCount && mover.isMoving();
              }));
}

const MoverMemory::PlannedEviction* noteAsked(const PodName& pod, MoverMemory& memory) {
  const auto* planned = lookUp(memory.plannedEvictions, pod.uid);
  if (planned != nullptr && !planned->budget.empty())
    memory.budgetsAsked[planned->budget] = planned->budgetVersion;
  return planned;
}

}  // namespace

Step Mover::next(const Snapshot& snapshot, const Drain& drain, Instant now, WallTime wallNow) {
  if (!memory_.startedAt) memory_.startedAt = now;
  otherRollouts_.observe(snapshot, now, wallNow);
  history_.observe(snapshot, now, wallNow);
  memory_.timers.advance(now);
  memory_.plannedEvictions.clear();
  const MethodChooser chooser(snapshot, settings_, drain.self, wallNow);
  const DrainView view{snapshot, drain, settings_, chooser, history_, otherRollouts_, now, wallNow};

  Baselines ofOtherRollouts;
  recallBaselines(view, memory_, ofOtherRollouts);
  Table<Workload> workloads = groupWorkloads(snapshot);
  addPodless(snapshot, memory_, workloads);
  Step step;
  std::vector<WorkloadStatus> statuses = assess(view, workloads, memory_, ofOtherRollouts, step.podsThatStay);
  markNodes(view, statuses, memory_,
            labelsToHide(view, workloads, awaitingReplacements(workloads, memory_, ofOtherRollouts),
                         memory_.timers),
            step);
  step.anyPodMoved = !memory_.workloads.empty();
  const bool marking = !step.actions.empty();
  for (auto& fence : staleFences(snapshot, drain.lineage, drain.leaving))
    step.actions.emplace_back(std::move(fence));

  Room room(view, statuses);
  if (!memory_.byPriority) memory_.byPriority = room.isTight();
  memory_.canaryPassed = memory_.canaryPassed || canaryHasPassed(view, statuses);
  Round round{view,
              memory_,
              room,
              step,
              nodesWithOrdinaryPods(statuses),
              {},
              startsLeft(view, statuses),
              holdForOtherRollouts(view)};
  std::vector<WorkloadMover> movers;
  movers.reserve(statuses.size());
  for (auto& status : statuses) movers.emplace_back(round, status);

  if (!marking) {
    for (auto& mover : movers) mover.finishMoves();
    startMoves(round, movers);
    if (drain.lastBatch && !drain.goingBack && !drain.soaking) {
      for (auto& mover : movers) mover.rebalance();
    }
  }
  for (auto& mover : movers) mover.judge();
  if (step.remaining > 0 && !round.hold.empty())
    step.waits.push_back({round.hold, "", memory_.timers.heldFor("hold")});

  // Expired waits first, then the longest, which is the one worth showing.
  std::ranges::stable_sort(step.waits, std::greater<>(), [](const Wait& wait) {
    return std::tuple(wait.expired(), wait.expired() && wait.onExpiry == ErrorKind::unhealthy, wait.elapsed);
  });
  if (!step.failure && !step.waits.empty() && step.waits.front().expired())
    step.failure = step.waits.front().error();
  return step;
}

void Mover::evictionStarted(const PodName& pod) {
  memory_.refusals.erase(pod.uid);
  const auto* planned = noteAsked(pod, memory_);
  if (planned == nullptr) return;
  auto& workload = memory_.workloads[planned->workload];
  ++workload.moves;
  if (!planned->clearsNode.empty()) workload.clearedNodes.insert(planned->clearsNode);
}

void Mover::evictionRefused(const PodName& pod, std::string message, bool byBudget, Instant now) {
  noteAsked(pod, memory_);
  memory_.refusals[pod.uid] = {std::move(message), byBudget, now};
}

void Mover::ownerWants(const OwnerReference& owner, std::optional<int> replicas) {
  memory_.workloads[owner.uid].replicas = replicas;
}

}  // namespace snp
