#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "model/snapshot.h"

namespace snp {

// What one run has seen of each pod over time, by its own clock.
class PodHistory {
 public:
  void observe(const Snapshot& snapshot, Instant now, WallTime wallNow);
  // Without a break. Zero if it is not ready.
  Duration readyFor(const Pod& pod) const;
  bool appearedDuringRun(const Pod& pod) const;
  // Since it first turned ready, whatever came after. Zero if it is not ready now.
  Duration sinceFirstReady(const Pod& pod) const;

 private:
  struct Entry {
    bool appeared = false;
    std::optional<Instant> readySince;
    std::optional<Instant> firstReadyAt;
    int restarts = 0;
  };

  std::unordered_map<std::string, Entry> entries_;
  std::optional<Instant> now_;
};

// It has been crashing of late, so being ready at this moment means little.
bool crashedRecently(const Pod& pod, WallTime now);
// It is not merely slow to start.
bool isFailing(const Pod& pod);

}  // namespace snp
