// What follows from the old pods standing while their replacements are placed.
#include <algorithm>

#include "model/detachment.h"
#include "model/keys.h"
#include "plan/method/quotas.h"
#include "plan/moving/rules.h"
#include "plan/preflight/analysis.h"
#include "plan/scheduling/fit.h"

namespace snp::preflight {
namespace {

using Obstacle = Fit::Obstacle;

bool looksAtOtherPods(const PodSpec& spec) {
  return !spec.affinity.empty() || !spec.antiAffinity.empty() || !spec.spread.empty() ||
         !spec.hostPorts.empty();
}

// A rule that a pod on a leaving node can keep from being met on any other node.
bool dependsOnOrder(const PodSpec& spec) {
  return !spec.affinity.empty() || std::ranges::any_of(spec.antiAffinity, [](const AffinityTerm& term) {
    return term.topologyKey != keys::hostname;
  });
}

Fit placeInsteadOf(FitModel& model, const Pod& pod) {
  model.remove(pod, pod.node);
  Fit fit = model.place(pod);
  model.add(pod, pod.node);
  return fit;
}

std::string whyNoSurge(const Analysis& analysis, FitModel& model, const PlannedMove& planned) {
  const Pod& pod = *planned.pod;
  if (planned.move == Move::evict && !planned.method->chosenByUser) return planned.method->whyNoSurge;
  if (!planned.surges() || Detachment::of(pod)) return {};
  const Quota* quota = exhaustedQuota(analysis.snapshot, pod, 1);
  if (quota == nullptr && !looksAtOtherPods(*pod.spec)) return {};
  return whyNoRoomToSurge(
      quota, [&] { return model.place(pod); }, [&] { return placeInsteadOf(model, pod); });
}

// Moves one pod of each workload at a time, as the run does, until none can move.
class OrderCheck {
 public:
  explicit OrderCheck(Analysis& analysis)
      : analysis_(analysis), model_(analysis.snapshot, analysis.closed, analysis.newNodes) {
    for (const MovingWorkload& entry : analysis.moving) {
      const Workload& workload = *entry.workload;
      if (analysis.blockerOf(workload) != nullptr) continue;
      Queue& queue = queues_.emplace_back(Queue{&entry});
      for (const PlannedMove& planned : entry.moves) {
        if (isReplaced(workload, planned) && !Detachment::of(*planned.pod)) queue.pods.push_back(planned.pod);
      }
    }
  }

  void run() {
    for (bool moved = true; moved;) {
      std::erase_if(queues_, [](const Queue& queue) { return queue.pods.empty(); });
      moved = false;
      for (Queue& queue : queues_) moved |= moveOnePod(queue);
    }
    for (const Queue& queue : queues_) reportStuck(queue);
  }

 private:
  struct Queue {
    const MovingWorkload* entry;
    std::vector<const Pod*> pods;
    Fit refusal;
  };

  bool moveOnePod(Queue& queue) {
    for (const Pod* pod : queue.pods) {
      queue.refusal = placeInsteadOf(model_, *pod);
      if (!queue.refusal.fits()) continue;
      model_.remove(*pod, pod->node);
      model_.add(*pod, queue.refusal.node);
      moved_.insert(pod);
      std::erase(queue.pods, pod);
      return true;
    }
    return false;
  }

  // Then no choice of the scheduler's could have helped.
  bool followsOnlyStuckPods(const Pod& pod) const {
    return std::ranges::any_of(pod.spec->affinity, [&](const AffinityTerm& term) {
      if (term.topologyKey != keys::hostname || !term.pods) return false;
      return std::ranges::none_of(analysis_.snapshot.pods, [&](const auto& entry) {
        const Pod& other = entry.second;
        const bool isStuck = analysis_.input.leaving.contains(other.node) && !moved_.contains(&other);
        return term.pods->matches(other.labels) && (!isStuck || other.spec->affinity.empty());
      });
    });
  }

  void reportStuck(const Queue& queue) {
    const Pod& pod = *queue.pods.front();
    const Obstacle obstacle = queue.refusal.obstacle;
    if (obstacle != Obstacle::affinity && obstacle != Obstacle::antiAffinity) return;
    const bool certain = pod.serving() && pod.spec->defaultScheduler && followsOnlyStuckPods(pod);
    analysis_.report(
        *queue.entry, certain ? codes::noOrder : codes::mayNotFit,
        "its pods cannot move one at a time: while the others are on the old nodes, a replacement " +
            queue.refusal.reason,
        "Make that rule a preferred one, at least until the rollout has ended.");
  }

  Analysis& analysis_;
  FitModel model_;
  std::vector<Queue> queues_;
  std::set<const Pod*> moved_;
};

}  // namespace

void checkSurges(Analysis& analysis) {
  FitModel model(analysis.snapshot, analysis.closed, analysis.newNodes);
  for (MovingWorkload& entry : analysis.moving) {
    if (!entry.workload->canSurge()) continue;
    const Method* judged = nullptr;
    std::string why;
    for (PlannedMove& planned : entry.moves) {
      if (planned.method != judged) why = whyNoSurge(analysis, model, planned);
      judged = planned.method;
      if (why.empty()) continue;
      planned.giveUpSurge();
      analysis.noteNoSurge(entry, why);
    }
  }
}

void checkOrder(Analysis& analysis) {
  const auto hasSuchRule = [](const MovingWorkload& entry) {
    return dependsOnOrder(*entry.moves.front().pod->spec);
  };
  if (std::ranges::any_of(analysis.moving, hasSuchRule)) OrderCheck(analysis).run();
}

}  // namespace snp::preflight
