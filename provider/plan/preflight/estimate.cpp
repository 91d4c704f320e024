// Works out the ChangePlan: each workload's method, its fewest ready pods and its time.
#include <algorithm>

#include "base/text.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/groups.h"
#include "plan/moving/rules.h"
#include "plan/pools/waves.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

constexpr Duration usualStart = 10s;
// For a write to be seen, and for a pod to be created and scheduled.
constexpr Duration roundTrips = 500ms;
constexpr Duration usualStop = 1s;
// A kubelet renews its Lease every 10 s, and the last of the new nodes counts.
constexpr Duration heartbeatTime = 7s;
constexpr Duration removalTime = 5s;

int roundedUp(int count, int each) {
  return (count + each - 1) / each;
}

// The one that costs the workload most stands for all.
const PlannedMove& gravestOf(const MovingWorkload& entry) {
  return *std::ranges::max_element(entry.moves, {}, [](const PlannedMove& planned) {
    return std::tuple(planned.pod->ready, planned.move != Move::surge);
  });
}

std::string reasonFor(const Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  const Method& method = *planned.method;
  const Workload& workload = *entry.workload;
  if (const Finding* blocker = analysis.blockerOf(workload))
    return fmt::format("blocked [{}]", blocker->code.name);
  if (planned.move == Move::surge && !planned.pod->ready) return "it is not ready, so it goes at once";
  if (!entry.whyNoSurge.empty() && planned.move == Move::evict) return entry.whyNoSurge;
  if (method.chosenByUser) return "an override or an annotation says so";
  if (planned.move == Move::surge) return "it can run an extra pod";
  if (planned.move == Move::leave) return "it stops with its machine";
  if (method.heldByBudget || (planned.move == Move::wait && entry.isGuardedByWebhook))
    return "its operator lets it go";
  if (planned.move == Move::wait)
    return planned.pod->spec->runsToCompletion ? "it runs to its end" : "it asks not to be disrupted";
  if (method.nodeBound) return "it serves its own node, and goes last";
  return fmt::format("a {} cannot run an extra pod", workload.kind);
}

int fewestReadyOf(const MovingWorkload& entry) {
  int lostForGood = 0;
  int lostForNow = 0;
  for (const PlannedMove& planned : entry.moves) {
    const Pod& pod = *planned.pod;
    if (!pod.serving() || (planned.move == Move::wait && !planned.needsEviction())) continue;
    if (!isReplaced(*entry.workload, planned)) {
      ++lostForGood;
    } else if (planned.stopsFirst()) {
      lostForNow = 1;
    }
  }
  return entry.serving - lostForGood - lostForNow;
}

std::vector<std::string> folderNamesOf(const Pod& pod) {
  std::vector<std::string> names;
  for (const Folder& folder : pod.spec->folders) names.push_back(folder.name);
  return names;
}

int stepCount(const Analysis& analysis) {
  if (analysis.input.goingBack) return 1;
  const int nodes = static_cast<int>(analysis.input.leaving.size());
  return static_cast<int>(stepEnds(analysis.settings.steps, nodes).size());
}

class Estimator {
 public:
  explicit Estimator(const Analysis& analysis)
      : analysis_(analysis), batches_(std::max(analysis.input.batches, stepCount(analysis))) {}

  ChangePlan plan() && {
    for (const MovingWorkload& entry : analysis_.moving) add(entry);
    std::ranges::sort(plan_.workloads, {},
                      [](const WorkloadPlan& plan) { return std::tie(plan.ns, plan.name); });
    estimateMoves();
    estimateTheRest();
    return std::move(plan_);
  }

 private:
  // The time that some pods take one after the other, and the workload that takes most of it.
  struct Queue {
    Duration time = 0s;
    std::pair<Duration, std::string> slowest;

    void add(const WorkloadPlan& plan, Duration own) {
      time += own;
      slowest = std::max(slowest, {own, plan.key()});
    }
  };

  void add(const MovingWorkload& entry) {
    const Workload& workload = *entry.workload;
    const PlannedMove& planned = gravestOf(entry);
    const Move method = planned.move == Move::surge && !planned.pod->ready ? Move::evict : planned.move;
    const WorkloadPlan& plan = plan_.workloads.emplace_back(
        WorkloadPlan{workload.ns, workload.name, workload.kind, static_cast<int>(entry.moves.size()), method,
                     reasonFor(analysis_, entry, planned), entry.serving, fewestReadyOf(entry),
                     timeOf(entry, planned), folderNamesOf(*planned.pod)});
    if (!plan.time) return;
    if (planned.move == Move::surge || !planned.pod->ready) {
      surges_[workload.uid].add(plan, *plan.time);
      if (planned.pod->ready)
        firstProof_ = std::min(firstProof_.value_or(Duration::max()), startOf(workload));
      return;
    }
    evictions_[workload.uid].add(plan, *plan.time);
    for (const auto& group : groupsOf(analysis_.chooser.namespaces(), workload, *planned.pod))
      evictions_[group].add(plan, *plan.time);
  }

  static Duration startOf(const Workload& workload) {
    const auto times = startTimesOf(workload);
    return roundTrips + (times.empty() ? usualStart : times[(times.size() - 1) / 2]);
  }

  std::optional<Duration> timeOf(const MovingWorkload& entry, const PlannedMove& planned) const {
    const Workload& workload = *entry.workload;
    const Pod& pod = *planned.pod;
    if (planned.move == Move::leave) return 0s;
    if (planned.move == Move::wait) return planned.method->evictAfter;
    const Duration stop = std::min(pod.spec->preStopSleep, pod.spec->gracePeriod) + usualStop;
    if (!pod.ready || !isReplaced(workload, planned)) return stop;

    const int pods = static_cast<int>(entry.moves.size());
    const int batches = std::min(batches_, pods);
    const int podsInBatch = roundedUp(pods, batches);
    const Duration start = startOf(workload) + settleTimeOf(workload, analysis_.traffic, analysis_.settings);
    const bool surged = planned.move == Move::surge;
    const Traffic& traffic = analysis_.traffic;
    const Withdrawal chosen = traffic.choose({workload, pod, planned.method->budgets, surged});
    const Duration withdrawal = (chosen.way == Withdrawal::Way::none ? 0s : traffic.delayFor(pod)) +
                                (chosen.excludesNode ? traffic.registrationTimeOf(pod) : 0s);
    if (surged) {
      const Controller& controller = *workload.controller;
      const int waves = roundedUp(podsInBatch, surgeLimitOf(controller));
      return batches * (waves * (start + withdrawal) + stop);
    }
    return pods * (withdrawal + (workload.canSurge() ? std::max(stop, start) : stop + start));
  }

  // Workloads move side by side. No eviction comes before a pod has turned ready on the new nodes.
  void estimateMoves() {
    Estimate& estimate = plan_.estimate;
    const auto consider = [&](const Table<Queue>& queues, Duration delay) {
      for (const auto& [key, queue] : queues) {
        if (queue.time == 0s || queue.time + delay <= estimate.moves) continue;
        estimate.moves = queue.time + delay;
        estimate.slowest = queue.slowest.second;
      }
    };
    consider(surges_, 0s);
    consider(evictions_, firstProof_.value_or(0s));
  }

  Duration timeToStopDaemonPods() const {
    Duration longest = 0s;
    for (const auto& [uid, workload] : analysis_.workloads) {
      const Pod* pod = workload.staysOnNode ? analysis_.leavingPodOf(workload) : nullptr;
      if (pod == nullptr || !analysis_.endOf(workload, *pod).stops) continue;
      longest =
          std::max<Duration>(longest, analysis_.traffic.delayFor(*pod) + pod->spec->preStopSleep + usualStop);
    }
    return longest;
  }

  void estimateTheRest() {
    const RolloutSettings& settings = analysis_.settings;
    const PreflightInput& input = analysis_.input;
    Estimate& estimate = plan_.estimate;
    estimate.batches = batches_;
    if (input.expected.count > 0)
      estimate.boot =
          input.expected.bootTime ? std::optional(input.batches * *input.expected.bootTime) : std::nullopt;
    const Duration soak = input.goingBack ? 0s : settings.soak;
    estimate.soak = batches_ * soak;
    const Duration deregistration = analysis_.traffic.longestDeregisterDelay().value_or(0s);
    const Duration afterSoak =
        std::max<Duration>(soak > 0s ? heartbeatTime : 0s, deregistration - soak) + timeToStopDaemonPods();
    estimate.removal = batches_ * afterSoak + (input.removesMachines ? input.batches * removalTime : 0s);
  }

  const Analysis& analysis_;
  int batches_;

  ChangePlan plan_;
  Table<Queue> surges_;     // by workload
  Table<Queue> evictions_;  // by workload, and by group
  std::optional<Duration> firstProof_;
};

}  // namespace

ChangePlan planOf(const Analysis& analysis) {
  return Estimator(analysis).plan();
}

}  // namespace snp::preflight
