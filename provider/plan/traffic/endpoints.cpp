#include "plan/traffic/endpoints.h"

#include <algorithm>

#include "model/withdrawal.h"

namespace snp {
namespace {

// Kubernetes' clients double their pause after each failure, and add up to as much again by chance.
constexpr Duration firstPause = 800ms;
constexpr Duration longestPause = 30s;

bool lists(const Snapshot& snapshot, const Service& service, const Pod& pod, bool onlyAsReady) {
  const auto slices = inNamespace(snapshot.slices, service.key());
  return std::any_of(slices.begin(), slices.end(), [&](const auto& entry) {
    return std::ranges::binary_search(entry.second.ready, pod.uid) ||
           (!onlyAsReady && std::ranges::binary_search(entry.second.unready, pod.uid));
  });
}

Duration doubled(Duration pause) {
  return std::min(2 * pause, longestPause);
}

// A proxy may begin this pause just before an outage ends. A restarted server then makes it pause once more.
Duration lagAfter(Duration pause) {
  return 2 * (pause + doubled(pause));
}

}  // namespace

bool withdrawalLeaves(const Pod& pod, const Service& service) {
  return !service.publishesUnready || !withdrawnLabels(pod).empty();
}

const Service* serviceThatLags(const Snapshot& snapshot, const std::vector<const Service*>& services,
                               const Workload& workload, const Pod& pod) {
  for (const Service* service : services) {
    const bool isListed = lists(snapshot, *service, pod, true);
    if (pod.withdrawn && isListed && withdrawalLeaves(pod, *service)) return service;
    if (pod.withdrawn || isListed) continue;
    // A Service that lists none of the workload's pods, as one of another IP family, may never list this one.
    if (std::ranges::any_of(workload.pods,
                            [&](const Pod* peer) { return lists(snapshot, *service, *peer, false); }))
      return service;
  }
  return nullptr;
}

std::vector<std::string> servicesThatList(const Snapshot& snapshot,
                                          const std::vector<const Service*>& services, const Pod& pod) {
  std::vector<std::string> keys;
  for (const Service* service : services) {
    if (lists(snapshot, *service, pod, true)) keys.push_back(service->key());
  }
  return keys;
}

Instant proxiesWatchAgainBy(const ServerOutage& outage) {
  Duration pause = firstPause;
  for (Instant nextTry = outage.since + pause; nextTry <= outage.until; nextTry += pause)
    pause = doubled(pause);
  return outage.until + lagAfter(pause);
}

Duration longestProxyLag() {
  return lagAfter(longestPause);
}

}  // namespace snp
