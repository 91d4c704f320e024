#include "plan/health/pod_health.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace snp {
namespace {

using Days = std::chrono::duration<double, std::chrono::days::period>;

// These three count only what is beyond the workload's usual rate.
constexpr int crashLoopRestarts = 2;
constexpr int flappingLapses = 3;
constexpr int fewestPodsForTrend = 2;
// Restarts are a trend once they have hit one moved pod in this many.
constexpr int trendOneIn = 5;
// Chance alone can double a rate over a short time.
constexpr double tolerance = 2;
// Long enough for a kubelet to restart.
constexpr Duration nodeDownPatience = 30s;

double toleratedIn(Duration time, int usualPerDay) {
  return tolerance * usualPerDay * Days(time).count();
}

int beyondUsual(int seen, Duration time, int usualPerDay) {
  return seen - static_cast<int>(std::lround(toleratedIn(time, usualPerDay)));
}

std::string exitReasonOf(const Pod& pod) {
  return pod.lastExitReason.empty() ? "no reason given" : pod.lastExitReason;
}

std::string ignoreHint() {
  return "If that is normal for it, set ignoreHealth for it in rollout.overrides.";
}

}  // namespace

void noteBehaviour(Baseline& baseline, const std::vector<const Pod*>& pods, WallTime now) {
  // A shorter time says too little about a rate.
  constexpr Duration shortestTime = 10s;
  constexpr Duration quickStart = 5s;
  constexpr double highestRate = 1e6;
  double restartRates = 0;
  double lapseRates = 0;
  for (const Pod* pod : pods) {
    if (!pod->startedAt) continue;
    restartRates += pod->restarts / Days(std::max(now - *pod->startedAt, shortestTime)).count();
    // Kubernetes keeps only the last change of readiness. One long after the start ended a lapse.
    const bool hasLapsed = pod->readySince && *pod->readySince - *pod->startedAt > quickStart;
    if (hasLapsed) lapseRates += 1 / Days(std::max(now - *pod->readySince, shortestTime)).count();
  }
  const auto mean = [&](double sum) {
    return pods.empty() ? 0 : static_cast<int>(std::min(sum / static_cast<double>(pods.size()), highestRate));
  };
  baseline.restartsPerDay = mean(restartRates);
  baseline.lapsesPerDay = mean(lapseRates);
}

std::optional<std::string> lapseSince(WallTime since, const HashTable<MovedWorkload>& workloads,
                                      WallTime now) {
  // Kubernetes keeps whole seconds.
  const WallTime from = std::chrono::floor<std::chrono::seconds>(since);
  std::optional<std::string> first;
  for (const auto& [uid, workload] : workloads) {
    const int usualPerDay = workload.baseline.restartsPerDay;
    for (const Pod* pod : workload.pods) {
      if (!workload.healthCounts || pod->terminating()) continue;
      const bool restarted = pod->lastExitAt >= from && beyondUsual(1, now - from, usualPerDay) > 0;
      // A pod that a scale-up or a deploy has added since has only started.
      const bool lapsed = pod->createdAt < from && pod->readySince >= from && pod->lastExitAt < from;
      if (!restarted && !lapsed) continue;
      const std::string text = fmt::format("{} {}", pod->key(), restarted ? "restarted" : "turned unready");
      first = std::min(text, first.value_or(text));
    }
  }
  return first;
}

void PodHealth::soakBegins(Instant now) {
  if (std::exchange(soaking_, true)) return;
  failedPods_.clear();
  for (auto& [workloadUid, pods] : pods_) {
    for (auto& [uid, watched] : pods) {
      watched.since = now;
      watched.restarts = watched.lapses = 0;
    }
  }
}

GateAnswer PodHealth::check(const GateView& view) {
  hiccup_.reset();
  if (view.drain.goingBack) return {};
  Names uids = std::exchange(onNodesThatAreDown_, {});
  uids.insert(view.reconsidered.begin(), view.reconsidered.end());
  for (const auto& uid : uids) {
    const MovedWorkload* workload = lookUp(view.workloads, uid);
    if (workload == nullptr) continue;
    GateAnswer answer = checkWorkload(view, *workload);
    if (answer.verdict != GateAnswer::Verdict::pass) return answer;
  }
  return {};
}

bool PodHealth::observe(Watched& watched, const Pod& pod) {
  const int restarts = pod.restarts - std::exchange(watched.restartCount, pod.restarts);
  const bool lapsed = std::exchange(watched.ready, pod.ready) && !pod.ready && !pod.withdrawn;
  watched.restarts += restarts;
  watched.lapses += lapsed ? 1 : 0;
  return restarts > 0 || lapsed;
}

// A kubelet that runs short of memory or disk ends a pod for good, which shows as no restart.
std::optional<std::string> PodHealth::countFailedPods(const Snapshot& snapshot,
                                                      const MovedWorkload& workload) {
  std::optional<std::string> newlyFailed;
  // Its pods leave out those that have finished.
  std::vector<std::string_view> running;
  for (const Pod* pod : workload.pods) {
    if (!pod->terminating()) running.emplace_back(pod->uid);
  }
  std::ranges::sort(running);
  std::erase_if(pods_[workload.uid], [&](const auto& entry) {
    const auto& [uid, watched] = entry;
    if (std::ranges::binary_search(running, std::string_view(uid))) return false;
    const Pod* pod = lookUp(snapshot.pods, watched.key);
    if (pod == nullptr || pod->uid != uid || pod->terminating()) return true;
    if (pod->phase != PodPhase::failed) return false;
    newlyFailed = failedPods_[workload.uid].emplace_back(
        fmt::format("{} failed on node {} ({})", pod->key(), pod->node, pod->problem));
    return true;
  });
  return newlyFailed;
}

GateAnswer PodHealth::checkWorkload(const GateView& view, const MovedWorkload& workload) {
  const auto newlyFailed = countFailedPods(view.snapshot, workload);
  Table<Watched>& known = pods_[workload.uid];
  const auto* failed = lookUp(failedPods_, workload.uid);
  std::vector<std::string> restarted = failed != nullptr ? *failed : std::vector<std::string>{};
  int watchedPods = 0;
  double tolerated = 0;
  for (const Pod* pod : workload.pods) {
    if (pod->terminating() || !view.nodes[pod->node].arrival) continue;
    auto entry = known.find(pod->uid);
    if (entry == known.end()) {
      // Until a pod has been ready, readyTimeout judges it.
      if (!pod->ready) continue;
      entry = known.emplace(pod->uid, Watched{pod->key(), view.now, pod->restarts}).first;
    }
    Watched& watched = entry->second;
    const bool changed = observe(watched, *pod);
    GateAnswer answer = checkNode(view, *pod, watched);
    if (watched.nodeDownSince) onNodesThatAreDown_.insert(workload.uid);
    if (answer.verdict == GateAnswer::Verdict::pass && workload.healthCounts)
      answer = checkPod(*pod, watched, workload.baseline, changed, view.now);
    if (answer.verdict != GateAnswer::Verdict::pass) return answer;
    ++watchedPods;
    tolerated += toleratedIn(view.now - watched.since, workload.baseline.restartsPerDay);
    if (watched.restarts > 0)
      restarted.push_back(fmt::format("{} on node {} ({})", pod->key(), pod->node, exitReasonOf(*pod)));
  }
  if (!soaking_ || !workload.healthCounts) return {};
  if (newlyFailed) hiccup_ = newlyFailed;
  const auto unusual = std::ssize(restarted) - std::lround(tolerated);
  if (unusual < fewestPodsForTrend || unusual * trendOneIn < watchedPods) return {};
  return GateAnswer::unhealthy(fmt::format("{} of {} restarted during the soak: {}. {}",
                                           counted(std::ssize(restarted), "pod"), workload.key,
                                           listSome(restarted), ignoreHint()));
}

GateAnswer PodHealth::checkNode(const GateView& view, const Pod& pod, Watched& watched) const {
  const NodeIndex::Entry& host = view.nodes[pod.node];
  if (!host.isDown) {
    watched.nodeDownSince.reset();
    return {};
  }
  if (!watched.nodeDownSince) watched.nodeDownSince = view.now;
  // Kubernetes gives this reason only after it has waited for the kubelet itself.
  const bool silent = host.node->problem.starts_with("NodeStatusUnknown");
  if (!silent && view.now - *watched.nodeDownSince < std::min(nodeDownPatience, readyTimeout_)) return {};
  return GateAnswer::unhealthy(
      fmt::format("node {} went down under {} ({}).", pod.node, pod.key(), host.node->problem));
}

GateAnswer PodHealth::checkPod(const Pod& pod, const Watched& watched, const Baseline& before, bool changed,
                               Instant now) {
  if (!changed) return {};
  const Duration time = now - watched.since;
  const char* when = soaking_ ? " during the soak" : "";
  const int restarts = beyondUsual(watched.restarts, time, before.restartsPerDay);
  if (restarts >= crashLoopRestarts) {
    return GateAnswer::unhealthy(fmt::format("{} restarted {} on node {}{} ({}). {}", pod.key(),
                                             counted(watched.restarts, "time"), pod.node, when,
                                             exitReasonOf(pod), ignoreHint()));
  }
  if (!soaking_) return {};
  // A restart is a lapse too.
  const int lapses = beyondUsual(watched.lapses, time, before.lapsesPerDay + before.restartsPerDay);
  if (lapses >= flappingLapses) {
    return GateAnswer::unhealthy(fmt::format("{} turned unready {} on node {}{}. {}", pod.key(),
                                             counted(watched.lapses, "time"), pod.node, when, ignoreHint()));
  }
  if (restarts > 0) {
    hiccup_ = fmt::format("{} restarted on node {} ({})", pod.key(), pod.node, exitReasonOf(pod));
  } else if (lapses > 0) {
    hiccup_ = fmt::format("{} turned unready on node {} ({})", pod.key(), pod.node, pod.problem);
  }
  return {};
}

}  // namespace snp
