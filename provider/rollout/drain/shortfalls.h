#pragma once

#include "plan/moving/step.h"
#include "rollout/record/rollout_log.h"

namespace snp {

// Logs each time that a drain takes a ready pod with no replacement beside it. It goes by our own writes, so
// it misses none, however brief.
class Shortfalls {
 public:
  explicit Shortfalls(RolloutLog& log) : log_(log) {}

  // After an action that has taken effect.
  void noteAction(const Action& action, const HashTable<MovedWorkload>& workloads, WallTime now);
  // After each step, while `workloads` points into the snapshot.
  void noteRecoveries(const HashTable<MovedWorkload>& workloads, WallTime now);

 private:
  struct Open {
    std::string workload;
    int readyBefore = 0;
    WallTime countedUntil;
  };

  RolloutLog& log_;
  Table<Open> open_;  // by the workload's uid
};

}  // namespace snp
