#pragma once

#include <optional>
#include <string>

#include "plan/hash_table.h"
#include "plan/health/gate.h"

namespace snp {

// What the moved workloads' pods show of trouble since that time, while nobody was watching them.
std::optional<std::string> lapseSince(WallTime since, const HashTable<MovedWorkload>& workloads,
                                      WallTime now);

// Holds the pods on the new nodes against how their workloads behaved before.
class PodHealth final : public Gate {
 public:
  explicit PodHealth(Duration readyTimeout) : readyTimeout_(readyTimeout) {}

  // While pods move, their peers and dependencies come and go, so only a crash loop counts. From here on,
  // restarts across a workload and lapses of readiness count too.
  void soakBegins(Instant now);
  // Must see every step. Never answers `wait` or `blocked`.
  GateAnswer check(const GateView& view) override;
  // What the last check saw that is new for its workload, but too little for a verdict.
  const std::optional<std::string>& hiccup() const { return hiccup_; }

 private:
  // A pod that has been ready on a new node.
  struct Watched {
    std::string key;
    Instant since;
    int restartCount = 0;  // the pod's own, when it was last seen
    bool ready = true;
    int restarts = 0;  // these two count from `since`
    int lapses = 0;
    std::optional<Instant> nodeDownSince;
  };

  // Returns whether it has just restarted or turned unready.
  static bool observe(Watched& watched, const Pod& pod);
  // Returns one that has failed since the last check, if any has.
  std::optional<std::string> countFailedPods(const Snapshot& snapshot, const MovedWorkload& workload);
  GateAnswer checkWorkload(const GateView& view, const MovedWorkload& workload);
  GateAnswer checkNode(const GateView& view, const Pod& pod, Watched& watched) const;
  GateAnswer checkPod(const Pod& pod, const Watched& watched, const Baseline& before, bool changed,
                      Instant now);

  Duration readyTimeout_;
  bool soaking_ = false;
  HashTable<Table<Watched>> pods_;              // by workload uid, then pod uid
  Table<std::vector<std::string>> failedPods_;  // by workload uid
  Names onNodesThatAreDown_;                    // workload uids; time alone can fail these
  std::optional<std::string> hiccup_;
};

// Notes in the baseline how often these pods have restarted and lapsed so far.
void noteBehaviour(Baseline& baseline, const std::vector<const Pod*>& pods, WallTime now);

}  // namespace snp
