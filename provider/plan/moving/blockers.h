#pragma once

#include <optional>
#include <string>

#include "plan/moving/method.h"

// What keeps a pod from moving at all until someone acts. The preview and the run both ask here.
namespace snp {

struct Blocker {
  Finding finding;
  bool mayPass = false;  // an operator or a controller often lifts it, so a run waits for that
};

// `method` lacks only its blocker.
std::optional<Blocker> blockerOf(const Snapshot& snapshot, const Self& self, const Workload& workload,
                                 const Pod& pod, const Method& method);

// A sentence: the cure, and the override that passes the budget if that can cost no data and no quorum.
std::string wayPastBudget(const std::string& cure, const Workload& workload, const Pod& pod);

// Whole sentences, for a workload whose replacement the API server refuses.
std::string wayPastRefusedReplacement(const Workload& workload);

}  // namespace snp
