#include "rollout/record/service_watch.h"

#include <algorithm>

namespace snp {
namespace {

// When the first of the Service's ready pods turned ready. None if no pod tells.
std::optional<WallTime> servedSince(const Snapshot& snapshot, const Service& service) {
  std::optional<WallTime> since;
  for (const auto& [key, pod] : inNamespace(snapshot.pods, service.ns)) {
    if (pod.serving() && pod.readySince && std::ranges::includes(pod.labels, service.selector))
      since = std::min(*pod.readySince, since.value_or(*pod.readySince));
  }
  return since;
}

}  // namespace

bool ServiceWatch::observe(const Snapshot& snapshot, const Changes& changes, WallTime now, Receipt& receipt) {
  bool anyNews = false;
  if (changes.everything || wasServed_.empty()) {
    for (const auto& [key, service] : snapshot.services)
      anyNews |= observeService(snapshot, key, now, receipt);
  }
  for (const std::string& key : changes.endpoints) anyNews |= observeService(snapshot, key, now, receipt);
  // A Service loses its endpoints as it is deleted, which is no gap.
  for (auto& [key, harm] : receipt.services) {
    if (!snapshot.services.contains(key)) harm.downSince.reset();
  }
  return anyNews;
}

bool ServiceWatch::observeService(const Snapshot& snapshot, const std::string& key, WallTime now,
                                  Receipt& receipt) {
  const Service* service = lookUp(snapshot.services, key);
  // The slices of one without a selector list addresses, and no pods.
  if (service == nullptr || service->selector.empty()) return false;
  const auto slices = inNamespace(snapshot.slices, key);
  const bool isServed = std::any_of(slices.begin(), slices.end(),
                                    [](const auto& entry) { return !entry.second.ready.empty(); });
  const auto [known, isFirstLook] = wasServed_.try_emplace(key, isServed);
  if (const bool wasServed = std::exchange(known->second, isServed); wasServed && !isServed) {
    if (ServiceHarm* harm = receipt.harmOf(key)) harm->downSince = now;
    return true;
  }
  const auto harmed = receipt.services.find(key);
  if (!isServed || harmed == receipt.services.end()) return false;
  ServiceHarm& harm = harmed->second;
  const std::optional<WallTime> start = std::exchange(harm.downSince, std::nullopt);
  if (!start) return false;
  // If it ended between two runs, its pods tell when.
  const WallTime end = isFirstLook ? std::min(servedSince(snapshot, *service).value_or(now), now) : now;
  harm.withoutEndpoint += std::max<Duration>(end - *start, 0s);
  return true;
}

void noteListedPodsOn(const Names& nodes, const Snapshot& snapshot, Receipt& receipt) {
  Names uids;
  for (const auto& [key, pod] : snapshot.pods) {
    if (pod.serving() && nodes.contains(pod.node)) uids.insert(pod.uid);
  }
  if (uids.empty()) return;
  for (const auto& [key, slice] : snapshot.slices) {
    const auto listed =
        std::ranges::count_if(slice.ready, [&](const std::string& uid) { return uids.contains(uid); });
    ServiceHarm* harm = listed > 0 ? receipt.harmOf(key.substr(0, key.rfind('/'))) : nullptr;
    if (harm != nullptr) harm->stoppedWhileListed += static_cast<int>(listed);
  }
}

}  // namespace snp
