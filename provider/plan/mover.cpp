#include "plan/mover.h"

#include <algorithm>

#include "base/text.h"
#include "plan/fences.h"
#include "plan/spread.h"
#include "plan/workload_mover.h"

namespace snp {
namespace {

// Image pulls and start-up load on a node grow with the pods that start there at once.
constexpr int mostStartingPerNode = 16;

void merge(Baseline& into, const Baseline& other) {
  into = {std::max(into.ready, other.ready), into.broken && other.broken,
          into.customOwner || other.customOwner};
}

// What the nodes say: ours from an earlier run or batch, and rivals', who may have a pod in flight.
void recallBaselines(const Situation& at, MoverMemory& memory, Baselines& ofRivals) {
  for (const auto& [name, node] : at.snapshot.nodes) {
    const bool ours = markedBy(node) == at.drain.lineage || at.drain.leaving.contains(name);
    if (!ours && !at.rivals.includes(markedBy(node))) continue;
    for (const auto& [uid, baseline] : NodeMarks::of(node).baselines) {
      merge(ours ? memory.workloads.try_emplace(uid, MoverMemory::OfWorkload{baseline}).first->second.baseline
                 : ofRivals.try_emplace(uid, baseline).first->second,
            baseline);
    }
  }
}

void remember(const Standing& standing, const Baselines& ofRivals, MoverMemory& memory) {
  const Workload& workload = *standing.workload;
  const Controller* controller = workload.controller;
  const int desired = controller != nullptr ? controller->replicas : standing.attached + standing.terminating;
  auto [entry, firstSight] = memory.workloads.try_emplace(workload.uid);
  auto& known = entry->second;
  if (firstSight) {
    known.baseline = {standing.steady, standing.steady < desired || standing.crashing, controller == nullptr};
    if (const Baseline* earlier = lookUp(ofRivals, workload.uid)) merge(known.baseline, *earlier);
  }
  if (workload.pods.empty()) return;
  known.key = workload.key();
  known.mostPods = std::max(known.mostPods, standing.attached);
  known.edited |= controller != nullptr && controller->updating;
  if (controller == nullptr) known.owner = workload.pods.front()->controller;
  if (!standing.keepsCount) known.baseline.ready = 0;
  if (!standing.keepsCount || standing.residents.empty()) return;
  // A broken workload's new pods may be ready only between crashes, so only its old ones raise the bar.
  const int proven =
      known.baseline.broken ? standing.steadyOnLeaving : std::max(standing.steady, standing.steadyOnLeaving);
  known.baseline.ready = std::min(controller != nullptr ? desired : std::max(known.baseline.ready, proven),
                                  std::max(known.baseline.ready, proven));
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

std::vector<Standing> assess(const Situation& at, const Table<Workload>& workloads, MoverMemory& memory,
                             const Baselines& ofRivals) {
  std::vector<Standing> standings;
  for (const auto& [uid, workload] : workloads) {
    const auto leaves = [&](const Pod* pod) { return departs(at.drain, *pod); };
    const auto* known = lookUp(memory.workloads, uid);
    if (workload.staysOnNode || (known == nullptr && std::ranges::none_of(workload.pods, leaves))) continue;
    Standing standing = standingOf(at, workload);
    // A node-bound pod that its operator starts again is as good as a DaemonSet's.
    std::erase_if(standing.residents, [&](const Resident& resident) {
      return known != nullptr && known->clearedNodes.contains(resident.pod->node) &&
             at.history.appearedDuringRun(*resident.pod) && resident.method.budgets.empty();
    });
    remember(standing, ofRivals, memory);
    standings.push_back(std::move(standing));
  }
  std::ranges::stable_sort(standings, std::greater<>(), &Standing::priority);
  return standings;
}

// Cordons, baselines and hidden labels. No pod moves until the nodes carry them.
void markNodes(const Situation& at, const std::vector<Standing>& standings, const MoverMemory& memory,
               const Table<Labels>& toHide, Step& step) {
  Table<Baselines> baselines;
  for (const auto& standing : standings) {
    const std::string& uid = standing.workload->uid;
    if (!standing.keepsCount) continue;
    for (const auto& resident : standing.residents)
      baselines[resident.pod->node][uid] = memory.workloads.at(uid).baseline;
    for (const Pod* pod : standing.stopping) baselines[pod->node][uid] = memory.workloads.at(uid).baseline;
  }
  for (const auto& [name, node] : at.snapshot.nodes) {
    const bool leaving = at.drain.leaving.contains(name);
    if (!leaving && markedBy(node) != at.drain.lineage) continue;
    NodeMarks marks = NodeMarks::of(node);
    marks.leaving |= leaving;
    // A preference is not enough to keep a rival's pods off the nodes of our later batches.
    marks.cordoned |= leaving || (marks.outdated && !at.rivals.nodes().empty());
    if (leaving) {
      for (const auto& [uid, baseline] : baselines[name]) marks.baselines[uid] = baseline;
    }
    if (const Labels* labels = lookUp(toHide, name))
      marks.hiddenLabels.insert(labels->begin(), labels->end());
    if (auto patch = patchToward(node, at.drain.lineage, marks)) step.actions.emplace_back(std::move(*patch));
  }
}

std::string holdForRivals(const Situation& at) {
  for (const auto& name : at.rivals.nodes()) {
    if (!at.snapshot.nodes.at(name).unschedulable) {
      return fmt::format("another pool's rollout to cordon its node {}", name);
    }
  }
  return {};
}

Names nodesWithOrdinaryPods(const std::vector<Standing>& standings) {
  Names nodes;
  for (const auto& standing : standings) {
    for (const auto& resident : standing.residents) {
      if (!resident.method.nodeBound) nodes.insert(resident.pod->node);
    }
    for (const Pod* pod : standing.stopping) nodes.insert(pod->node);
  }
  return nodes;
}

int startsLeft(const Situation& at, const std::vector<Standing>& standings) {
  int left =
      mostStartingPerNode * std::max(1, static_cast<int>(at.snapshot.nodes.size() - at.drain.leaving.size()));
  for (const auto& standing : standings) {
    if (standing.laggard != nullptr && !isTroubled(*standing.laggard)) left -= standing.starting;
  }
  return left;
}

bool canaryHasPassed(const Situation& at, const std::vector<Standing>& standings) {
  return at.drain.goingBack || std::ranges::any_of(standings, [&](const Standing& standing) {
           return std::ranges::any_of(standing.workload->pods, [&](const Pod* pod) {
             return pod->serving() && !at.drain.leaving.contains(pod->node) &&
                    (at.drain.arrivals.contains(pod->node) || at.history.appearedDuringRun(*pod));
           });
         });
}

// Until one pod has come up on the new nodes, an eviction could cost a pod that cannot be replaced.
void startCanary(std::vector<WorkloadMover*> movers, bool anyMoving) {
  if (anyMoving) return;
  std::ranges::stable_sort(movers, std::greater<>(),
                           [](const WorkloadMover* mover) { return mover->standing().ready; });
  for (WorkloadMover* mover : movers) {
    if (mover->startEviction()) return;
  }
}

void startMoves(Round& round, std::vector<WorkloadMover>& movers) {
  std::vector<WorkloadMover*> inTurn;
  std::optional<int> tier;
  for (auto& mover : movers) {
    if (round.memory.byPriority.value_or(false) && tier && mover.standing().priority() < *tier) break;
    if (!tier && mover.hasMovesLeft()) tier = mover.standing().priority();
    mover.startSurges();
    inTurn.push_back(&mover);
  }
  if (round.memory.canaryPassed) {
    for (WorkloadMover* mover : inTurn) mover->startEviction();
    return;
  }
  startCanary(inTurn, std::ranges::any_of(movers, [](const WorkloadMover& mover) {
                return mover.standing().keepsCount && mover.isMoving();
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
  rivals_.observe(snapshot, now, wallNow);
  history_.observe(snapshot, now, wallNow);
  memory_.timers.advance(now);
  memory_.plannedEvictions.clear();
  const MethodChooser chooser(snapshot, settings_, drain.self, wallNow);
  const Situation at{snapshot, drain, settings_, chooser, history_, rivals_, now, wallNow};

  Baselines ofRivals;
  recallBaselines(at, memory_, ofRivals);
  Table<Workload> workloads = groupWorkloads(snapshot);
  addPodless(snapshot, memory_, workloads);
  std::vector<Standing> standings = assess(at, workloads, memory_, ofRivals);

  Step step;
  markNodes(at, standings, memory_, labelsToHide(at, workloads, memory_.timers), step);
  const bool marking = !step.actions.empty();
  for (auto& fence : staleFences(snapshot, drain.lineage, drain.leaving))
    step.actions.emplace_back(std::move(fence));

  Room room(at, standings);
  if (!memory_.byPriority) memory_.byPriority = room.isTight();
  memory_.canaryPassed = memory_.canaryPassed || canaryHasPassed(at, standings);
  Round round{at,
              memory_,
              room,
              step,
              nodesWithOrdinaryPods(standings),
              {},
              startsLeft(at, standings),
              holdForRivals(at)};
  std::vector<WorkloadMover> movers;
  movers.reserve(standings.size());
  for (auto& standing : standings) movers.emplace_back(round, standing);

  if (!marking) {
    for (auto& mover : movers) mover.finishMoves();
    startMoves(round, movers);
    if (drain.lastBatch && !drain.goingBack) {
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
