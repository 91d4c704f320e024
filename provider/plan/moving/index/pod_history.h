#pragma once

#include <optional>
#include <string>

#include "model/changes.h"
#include "plan/hash_table.h"

namespace snp {

// What one run has seen of each pod over time, by its own clock.
class PodHistory {
 public:
  // Must hear of every change.
  void observe(const Snapshot& snapshot, const Changes& changes, Instant now, WallTime wallNow);
  // Without a break. Zero if it is not ready.
  Duration readyFor(const Pod& pod) const;
  // Since the run saw it withdrawn, without a break.
  Duration withdrawnFor(const Pod& pod) const;
  bool hasBeenReady(const Pod& pod) const;
  bool appearedDuringRun(const Pod& pod) const;
  // Since it first turned ready, whatever came after. Zero if it is not ready now.
  Duration sinceFirstReady(const Pod& pod) const;
  // Since the run first saw it. None once it has been ready.
  std::optional<Duration> startingFor(const Pod& pod) const;

 private:
  void forgetGonePods(const Snapshot& snapshot);
  void observe(const Pod& pod, bool firstLook, Instant now, WallTime wallNow);

  struct Entry {
    bool appeared = false;
    Instant firstSeenAt;
    std::optional<Instant> readySince;
    std::optional<Instant> firstReadyAt;
    std::optional<Instant> withdrawnSince;
    int restarts = 0;
  };

  HashTable<Entry> entries_;
  std::optional<Instant> now_;
};

// A pod that has been crashing of late may be ready only between two crashes. For how much longer that is
// suspected; none if it is not.
std::optional<Duration> crashLoopSuspectedFor(const Pod& pod, WallTime now);
// Its grace period is long over, so a finalizer or its kubelet keeps it.
bool isStuckTerminating(const Pod& pod, WallTime now);
inline constexpr Duration stuckTerminatingAfter = 1min;

// It is not merely slow to start.
bool isFailing(const Pod& pod);

}  // namespace snp
