#include "plan/other_rollouts.h"

#include <utility>

#include "plan/node_marks.h"

namespace snp {
namespace {

constexpr std::string_view prefix = "safenodepool-";
// Beyond this, no difference between two machines' clocks explains a Lease's age.
constexpr Duration clockSkew = 5min;
// The watch of Leases can be this far ahead of the watch that brings a run's last eviction.
constexpr Duration watchLag = 3s;

}  // namespace

bool isPoolLineage(std::string_view lineage) {
  return !lineage.starts_with(movePrefix) && !lineage.starts_with(guardPrefix);
}

std::string objectNameOf(std::string_view lineage) {
  return fmt::format("{}{}", prefix, lineage);
}

bool OtherRollouts::observe(const Snapshot& snapshot, Instant now, WallTime wallNow, bool nodesChanged) {
  const Names wasLive = std::exchange(live_, {});
  for (const auto& [name, lease] : snapshot.leases) {
    if (!name.starts_with(prefix) || name == objectNameOf(own_)) continue;
    auto [entry, firstSight] = renewals_.try_emplace(name);
    if (firstSight || entry->second.resourceVersion != lease.resourceVersion) {
      const bool longDead = firstSight && wallNow - lease.renewedAt > clockSkew;
      entry->second = {lease.resourceVersion, longDead ? now - lease.duration : now};
    }
    const std::string lineage = name.substr(prefix.size());
    const Duration afterRelease = wasLive.contains(lineage) ? watchLag : 0s;
    const Duration validFor = lease.holder.empty() ? afterRelease : lease.duration;
    if (now - entry->second.seenAt < validFor) live_.insert(lineage);
  }

  if (live_ == wasLive && (live_.empty() || !nodesChanged)) return false;
  const Names formerNodes = std::exchange(nodes_, {});
  for (const auto& [name, node] : snapshot.nodes) {
    if (!includes(markedBy(node))) continue;
    if (const NodeMarks marks = NodeMarks::of(node); marks.leaving || marks.outdated) nodes_.insert(name);
  }
  return live_ != wasLive || nodes_ != formerNodes;
}

}  // namespace snp
