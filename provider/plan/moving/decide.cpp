#include "plan/moving/decide.h"

#include <algorithm>

#include "base/text.h"
#include "model/keys.h"
#include "plan/moving/fences.h"
#include "plan/moving/spread.h"
#include "plan/moving/workload_mover.h"

namespace snp {
namespace {

// Image pulls and start-up load on a node grow with the pods that start there at once.
constexpr int mostStartingPerNode = 16;
// Time for another rollout to see our marks, and for us to see a move that it began just before.
constexpr Duration watchRoundTrip = 4s;

Table<Baselines> baselinesByNode(const std::vector<WorkloadStatus>& statuses, const MoverMemory& memory) {
  Table<Baselines> baselines;
  for (const auto& status : statuses) {
    if (!status.keepsCount) continue;
    const std::string& uid = status.workload->uid;
    const Baseline& baseline = memory.workloads.at(uid).baseline;
    for (const auto& toMove : status.podsToMove) baselines[toMove.pod->node][uid] = baseline;
    for (const Pod* pod : status.stopping) baselines[pod->node][uid] = baseline;
  }
  return baselines;
}

// The patches that give the nodes their cordons, baselines and hidden labels.
std::vector<Action> markNodes(const DrainView& view, const NodeMarksCache& nodeMarks,
                              Table<Baselines> baselines, const Table<Labels>& toHide) {
  std::vector<Action> patches;
  for (const auto& [name, node] : view.snapshot.nodes) {
    const bool leaving = view.drain.leaving.contains(name);
    if (!leaving && markedBy(node) != view.drain.lineage) continue;
    NodeMarks marks = nodeMarks.marksOf(node);
    marks.leaving |= leaving;
    marks.cordoned |= leaving;
    // A preference is not enough to keep another rollout's pods off the nodes of our later batches.
    if (marks.outdated && !marks.leaving) marks.cordoned = !view.otherRollouts.nodes().empty();
    if (leaving) {
      for (const auto& [uid, baseline] : baselines[name]) marks.baselines[uid] = baseline;
    }
    if (const Labels* labels = lookUp(toHide, name))
      marks.hiddenLabels.insert(labels->begin(), labels->end());
    if (auto patch = nodeMarks.patchToward(node, marks)) patches.emplace_back(std::move(*patch));
  }
  return patches;
}

// Our cordoned nodes hold back the replacements of another rollout's pods too.
std::vector<const Workload*> awaitingReplacements(const Table<Workload>& workloads, const MoverMemory& memory,
                                                  const Baselines& ofOtherRollouts) {
  std::vector<const Workload*> awaiting;
  for (const auto& [uid, workload] : workloads) {
    const auto* ours = lookUp(memory.workloads, uid);
    const Baseline* theirs = lookUp(ofOtherRollouts, uid);
    if (ours == nullptr && theirs == nullptr) continue;
    const int owed = std::max(ours != nullptr ? std::max(ours->baseline.ready, ours->readyBeforeMove) : 0,
                              theirs != nullptr ? theirs->ready : 0);
    const bool surges = std::ranges::any_of(workload.pods, [](const Pod* pod) {
      return pod->annotations.contains(keys::detached) && !pod->terminating();
    });
    if (surges || std::ranges::count_if(workload.pods, &Pod::serving) < owed) awaiting.push_back(&workload);
  }
  return awaiting;
}

// Why no move may start yet, if so.
std::string holdForOtherRollouts(const DrainView& view, const NodeMarksCache& nodeMarks, MoveTimers& timers) {
  const auto marked = std::ranges::count_if(view.drain.leaving, [&](const std::string& name) {
    const Node* node = lookUp(view.snapshot.nodes, name);
    return node != nullptr && nodeMarks.marksOf(*node).leaving;
  });
  const Duration sinceMarked = timers.heldFor(MoveCondition::nodesMarked, "", {static_cast<int>(marked)});
  for (const auto& name : view.otherRollouts.nodes()) {
    if (!view.snapshot.nodes.at(name).unschedulable) {
      return fmt::format("another pool's rollout to cordon its node {}", name);
    }
  }
  if (view.otherRollouts.lineages().empty() || sinceMarked >= watchRoundTrip) return {};
  return "another pool's rollout to see which nodes we are emptying";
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

// Expired waits first, then the longest, which is the one worth showing.
void rankWaits(Step& step) {
  std::ranges::stable_sort(step.waits, std::greater<>(), [](const Wait& wait) {
    return std::tuple(wait.expired(), wait.expired() && wait.onExpiry == ErrorKind::unhealthy, wait.elapsed);
  });
}

}  // namespace

Decision decide(const DrainView& view, Observation seen, const NodeMarksCache& nodeMarks,
                const MoverMemory& memory) {
  const Drain& drain = view.drain;
  Decision decision{.timers = memory.timers};
  Step& step = decision.step;
  step.anyPodMoved = !memory.workloads.empty();
  step.podsThatStay = std::move(seen.podsThatStay);

  const auto awaiting = awaitingReplacements(seen.workloads, memory, seen.ofOtherRollouts);
  step.actions = markNodes(view, nodeMarks, baselinesByNode(seen.statuses, memory),
                           labelsToHide(view, seen.workloads, awaiting, decision.timers));
  const bool nodesAreMarked = step.actions.empty();
  for (auto& fence : staleFences(view.snapshot, drain.lineage, drain.leaving))
    step.actions.emplace_back(std::move(fence));

  Room room(view, seen.statuses);
  Round round{.view = view,
              .memory = memory,
              .timers = decision.timers,
              .room = room,
              .step = step,
              .busyNodes = nodesWithOrdinaryPods(seen.statuses),
              .startsLeft = startsLeft(view, seen.statuses),
              .hold = holdForOtherRollouts(view, nodeMarks, decision.timers)};
  std::vector<WorkloadMover> movers;
  movers.reserve(seen.statuses.size());
  for (auto& status : seen.statuses) movers.emplace_back(round, status);

  if (nodesAreMarked) {
    for (auto& mover : movers) mover.finishMoves();
    startMoves(round, movers);
    if (drain.lastBatch && !drain.goingBack && !drain.soaking) {
      for (auto& mover : movers) mover.rebalance();
    }
  }
  step.full = round.podWritesLeft == 0;

  for (auto& mover : movers) mover.judge();
  if (step.remaining > 0 && !round.hold.empty())
    step.waits.push_back({round.hold, "", round.timers.heldFor(MoveCondition::heldByOtherRollout, "")});
  rankWaits(step);
  if (!step.failure && !step.waits.empty() && step.waits.front().expired())
    step.failure = step.waits.front().error();
  return decision;
}

}  // namespace snp
