#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/plan_format.h"
#include "model/settings.h"

// What a rollout will do to each workload, and how long it will take.
namespace snp {

struct WorkloadPlan {
  std::string ns;
  std::string name;
  std::string kind;
  int pods = 0;  // on the leaving nodes
  Move method = Move::evict;
  std::string reason;
  int ready = 0;                 // now, on any node
  int fewestReady = 0;           // while it moves
  std::optional<Duration> time;  // none: it waits for something that we cannot time
  std::vector<std::string> localFiles;

  std::string key() const { return ns + "/" + name; }
  bool runsShort() const { return fewestReady < ready; }
};

// Each time is the sum over all batches.
struct Estimate {
  std::optional<Duration> boot = 0s;  // none: there will be new nodes, and no earlier rollout has timed them
  Duration moves = 0s;
  Duration soak = 0s;
  Duration removal = 0s;  // from the soak's end
  int batches = 1;
  std::string slowest;  // the key of the workload that takes longest

  Duration total() const { return boot.value_or(0s) + moves + soak + removal; }
  // "boot", "moves", "soak" or "removal".
  const char* longestPart() const;
};

struct ChangePlan {
  std::vector<WorkloadPlan> workloads;  // by key
  Estimate estimate;

  // The estimate and who runs short, in a few lines. Unless it is brief, a row for each workload follows.
  // Empty if there is no pod on the leaving nodes.
  std::string text(PlanFormat format = planFormatOfEnvironment()) const;
};

}  // namespace snp
