#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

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
  const HashTable<MovedWorkload>& workloads() const { return workloads_; }
  bool anyMoving(const Names& except = {}) const;
  std::optional<int> highestPriorityWaiting() const;
  bool has(const std::string& lock) const;
  // Fills in the pods that remain, and the most urgent wait of each cause.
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

  // Each workload has one entry, which stands for all its waits of that cause.
  struct WaitsOfCause {
    std::map<WaitRank, Wait> waits;
    int count = 0;
  };

  // What one workload has added to the sums.
  struct Share {
    PodCounts pods;
    std::optional<int> priorityWaiting;
    std::vector<HashTable<int>::value_type*> locks;  // in locks_
    std::vector<std::map<WaitRank, Wait>::iterator> waits;
  };

  HashTable<MovedWorkload> workloads_;
  HashTable<Share> shares_;
  PodCounts pods_;
  HashTable<std::string> nextToLeave_;  // by uid
  HashTable<bool> moving_;              // likewise
  std::multiset<int> prioritiesWaiting_;
  HashTable<int> locks_;  // how many workloads have each. It stays when none does
  std::map<std::string_view, WaitsOfCause> waits_;
};

}  // namespace snp
