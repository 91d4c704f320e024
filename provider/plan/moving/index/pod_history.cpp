#include "plan/moving/index/pod_history.h"

#include <algorithm>

namespace snp {
namespace {

// How far a kubelet's clock may be behind ours.
constexpr Duration clockSkew = 1min;

}  // namespace

void PodHistory::observe(const Snapshot& snapshot, const Changes& changes, Instant now, WallTime wallNow) {
  const bool firstLook = !now_;
  now_ = now;
  // Seldom enough that it costs the same for each pod that has gone.
  if (entries_.size() > snapshot.pods.size() + snapshot.pods.size() / 8) forgetGonePods(snapshot);
  if (changes.everything) {
    for (const auto& [key, pod] : snapshot.pods) observe(pod, firstLook, now, wallNow);
    return;
  }
  for (const auto& key : changes.pods) {
    if (const Pod* pod = lookUp(snapshot.pods, key)) observe(*pod, firstLook, now, wallNow);
  }
}

void PodHistory::forgetGonePods(const Snapshot& snapshot) {
  HashTable<Entry> present;
  for (const auto& [key, pod] : snapshot.pods) present.insert(entries_.extract(pod.uid));
  entries_ = std::move(present);
}

void PodHistory::observe(const Pod& pod, bool firstLook, Instant now, WallTime wallNow) {
  Entry& entry = entries_.try_emplace(pod.uid, Entry{!firstLook, now}).first->second;
  // A restart between two looks is a break too. A withdrawal is none, since the pod goes on answering.
  const bool lapsed = !pod.ready && !pod.withdrawn;
  if (entry.readySince && !pod.terminating() && (lapsed || pod.restarts > entry.restarts)) {
    entry.readySince.reset();
  }
  entry.restarts = pod.restarts;
  entry.withdrawnSince = pod.withdrawn ? std::optional(entry.withdrawnSince.value_or(now)) : std::nullopt;
  if (!pod.ready || entry.readySince) return;
  const Duration age = firstLook ? wallNow - pod.readySince.value_or(wallNow) - clockSkew : 0s;
  entry.readySince = now - std::max<Duration>(age, 0s);
  if (!entry.firstReadyAt) entry.firstReadyAt = entry.readySince;
}

std::optional<Duration> PodHistory::startingFor(const Pod& pod) const {
  const Entry& entry = entries_.at(pod.uid);
  return now_ && !entry.firstReadyAt ? std::optional(*now_ - entry.firstSeenAt) : std::nullopt;
}

Duration PodHistory::readyFor(const Pod& pod) const {
  const auto& since = entries_.at(pod.uid).readySince;
  return since && now_ ? *now_ - *since : 0s;
}

Duration PodHistory::withdrawnFor(const Pod& pod) const {
  const auto& since = entries_.at(pod.uid).withdrawnSince;
  return since && now_ ? *now_ - *since : 0s;
}

bool PodHistory::hasBeenReady(const Pod& pod) const {
  return entries_.at(pod.uid).firstReadyAt.has_value();
}

bool PodHistory::appearedDuringRun(const Pod& pod) const {
  return entries_.at(pod.uid).appeared;
}

Duration PodHistory::sinceFirstReady(const Pod& pod) const {
  const auto& since = entries_.at(pod.uid).firstReadyAt;
  return pod.ready && since && now_ ? *now_ - *since : 0s;
}

std::optional<Duration> crashLoopSuspectedFor(const Pod& pod, WallTime now) {
  // A crash loop backs off for five minutes at most.
  const Duration left = pod.restarts >= 2 && pod.lastExitAt ? *pod.lastExitAt + 10min - now : 0s;
  return left > 0s ? std::optional(left) : std::nullopt;
}

bool isStuckTerminating(const Pod& pod, WallTime now) {
  return pod.deletedAt && now >= *pod.deletedAt + stuckTerminatingAfter;
}

bool isFailing(const Pod& pod) {
  const std::string reason = pod.reason();
  return !pod.ready && (pod.restarts > 0 || reason == "Unschedulable" || reason.ends_with("BackOff") ||
                        reason.find("Err") != std::string::npos);
}

}  // namespace snp
