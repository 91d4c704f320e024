#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "plan/hash_table.h"
#include "plan/moving/workload_decision.h"

namespace snp {

// The last decision on each workload, summed up so that no question has to read them all.
class DrainTotals {
 public:
  // The workload must have been removed first.
  void add(WorkloadDecision decision, Instant now);
  // Returns the locks that it was the last to have.
  Names remove(const std::string& uid);

  // By uid.
  const Table<MovedWorkload>& workloads() const { return workloads_; }
  bool anyMoving(const Names& except = {}) const;
  std::optional<int> highestPriorityWaiting() const;
  bool has(const std::string& lock) const { return locks_.contains(lock); }
  // Fills in the pods that remain, the most urgent wait, and the most urgent one that has a way on.
  void describe(Step& step, Instant now) const;

 private:
  // The lowest is the most urgent.
  struct WaitRank {
    enum class Urgency { unhealthy, expired, running };

    Urgency urgency;
    Instant since;
    std::string uid;
    size_t position;  // among the workload's waits

    auto operator<=>(const WaitRank&) const = default;
  };

  // What one workload has added to the sums.
  struct Share {
    int remaining = 0;
    std::optional<int> priorityWaiting;
    std::vector<std::string> locks;
    std::optional<WaitRank> wait;
    std::optional<WaitRank> waitWithWayOn;
  };

  Table<MovedWorkload> workloads_;
  HashTable<Share> shares_;
  int remaining_ = 0;
  Labels nextToLeave_;  // by uid
  Names moving_;
  std::multiset<int> prioritiesWaiting_;
  HashTable<int> locks_;
  std::map<WaitRank, Wait> waits_;
  std::map<WaitRank, Wait> waitsWithWayOn_;
};

}  // namespace snp
