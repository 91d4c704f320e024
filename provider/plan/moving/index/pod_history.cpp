#include "plan/moving/index/pod_history.h"

#include <algorithm>

namespace snp {
namespace {

// How far a kubelet's clock may be behind ours.
constexpr Duration clockSkew = 1min;

}  // namespace

void PodPast::noteSlices(bool agree, Instant now) {
  if (withdrawn) {
    unlistedAt = agree ? std::optional(unlistedAt.value_or(now)) : std::nullopt;
  } else if (!wasListed && slicesAgree == false) {
    readySince = now;
  }
  wasListed |= agree && !withdrawn;
  slicesAgree = agree;
}

void PodHistory::observe(const Snapshot& snapshot, const Changes& changes, Instant now, WallTime wallNow) {
  // Pods that have gone are forgotten in bulk, which costs the same for each of them.
  if (pods_.size() > snapshot.pods.size() + snapshot.pods.size() / 8) {
    HashTable<PodPast> present;
    for (const auto& [key, pod] : snapshot.pods) present.insert(pods_.extract(pod.uid));
    pods_ = std::move(present);
  }
  if (changes.everything) {
    for (const auto& [key, pod] : snapshot.pods) observe(pod, now, wallNow);
  }
  for (const auto& key : changes.pods) {
    if (const Pod* pod = lookUp(snapshot.pods, key)) observe(*pod, now, wallNow);
  }
  isFirstLook_ = false;
}

void PodHistory::observe(const Pod& pod, Instant now, WallTime wallNow) {
  PodPast& past = pods_.try_emplace(pod.uid, PodPast{!isFirstLook_, now}).first->second;
  // A restart between two looks is a break too.
  const bool lapsed = (!pod.ready && !pod.withdrawn) || pod.restarts > past.restarts;
  if (lapsed && !pod.terminating()) {
    past.readySince.reset();
    past.wasListed = false;
  }
  if (lapsed || pod.withdrawn != past.withdrawn) past.slicesAgree.reset();
  if (pod.withdrawn && !past.withdrawn) past.unlistedAt.reset();
  past.restarts = pod.restarts;
  past.withdrawn = pod.withdrawn;
  const auto firstSeenAs = [&](std::optional<WallTime> changedAt) {
    const Duration age = isFirstLook_ ? wallNow - changedAt.value_or(wallNow) - clockSkew : 0s;
    return now - std::max<Duration>(age, 0s);
  };
  if (pod.ready || pod.withdrawn || pod.phase != PodPhase::running) {
    past.unreadySince.reset();
  } else if (!past.unreadySince) {
    past.unreadySince = firstSeenAs(pod.unreadySince);
  }
  if (!pod.ready || past.readySince) return;
  past.readySince = firstSeenAs(pod.readySince);
  if (!past.firstReadyAt) past.firstReadyAt = past.readySince;
}

}  // namespace snp
