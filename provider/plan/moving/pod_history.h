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
  // From now on a single restart counts, as it does in the soak.
  void watchClosely();

  // Without a break. Zero if it is not ready.
  Duration readyFor(const Pod& pod) const;
  bool appearedDuringRun(const Pod& pod) const;
  // How a pod that was ready has misbehaved since, if it has: "restarted 2 times (OOMKilled)".
  std::optional<std::string> healthProblem(const Pod& pod) const;

 private:
  struct Entry {
    bool appeared = false;
    std::optional<Instant> readySince;
    std::optional<int> restartsWhenWell;
    int restarts = 0;
    int lapses = 0;  // from ready to unready
  };

  std::unordered_map<std::string, Entry> entries_;
  std::optional<Instant> now_;
  bool closely_ = false;
};

// It has been crashing of late, so being ready at this moment means little.
bool crashedRecently(const Pod& pod, WallTime now);
// It is not merely slow to start.
bool isFailing(const Pod& pod);

}  // namespace snp
