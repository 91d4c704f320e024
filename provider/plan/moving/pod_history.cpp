#include "plan/moving/pod_history.h"

#include <algorithm>

namespace snp {
namespace {

// How far a kubelet's clock may be behind ours.
constexpr Duration clockSkew = 1min;

}  // namespace

void PodHistory::observe(const Snapshot& snapshot, Instant now, WallTime wallNow) {
  const bool firstLook = !now_;
  now_ = now;
  for (const auto& [key, pod] : snapshot.pods) {
    Entry& entry = entries_.try_emplace(pod.uid, Entry{!firstLook}).first->second;
    // A restart between two looks is a break too.
    if (entry.readySince && !pod.terminating() && (!pod.ready || pod.restarts > entry.restarts)) {
      entry.readySince.reset();
    }
    entry.restarts = pod.restarts;
    if (!pod.ready || entry.readySince) continue;
    const Duration age = firstLook ? wallNow - pod.readySince.value_or(wallNow) - clockSkew : 0s;
    entry.readySince = now - std::max<Duration>(age, 0s);
    if (!entry.firstReadyAt) entry.firstReadyAt = entry.readySince;
  }
}

Duration PodHistory::readyFor(const Pod& pod) const {
  const auto& since = entries_.at(pod.uid).readySince;
  return since && now_ ? *now_ - *since : 0s;
}

bool PodHistory::appearedDuringRun(const Pod& pod) const {
  return entries_.at(pod.uid).appeared;
}

Duration PodHistory::sinceFirstReady(const Pod& pod) const {
  const auto& since = entries_.at(pod.uid).firstReadyAt;
  return pod.ready && since && now_ ? *now_ - *since : 0s;
}

bool crashedRecently(const Pod& pod, WallTime now) {
  // A crash loop backs off for five minutes at most.
  return pod.restarts >= 2 && pod.lastExitAt && now - *pod.lastExitAt < 10min;
}

bool isFailing(const Pod& pod) {
  const std::string reason = pod.problem.substr(0, pod.problem.find(':'));
  return !pod.ready && (pod.restarts > 0 || reason == "Unschedulable" || reason.ends_with("BackOff") ||
                        reason.find("Err") != std::string::npos);
}

}  // namespace snp
