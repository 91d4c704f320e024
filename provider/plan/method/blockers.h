#pragma once

#include <optional>
#include <string>

#include "plan/method/method.h"

// What keeps a pod from moving at all until someone acts. The preview and the run both ask here.
namespace snp {

struct Obstacle {
  Finding finding;
  bool mayPass = false;  // an operator or a controller often lifts it, so a run waits for that
};

// The gravest first, and with those that the user has accepted. `method` lacks only these.
std::vector<Obstacle> obstaclesOf(const Snapshot& snapshot, const Self& self, const Workload& workload,
                                  const Pod& pod, const Method& method);

// It offers the override that passes the budget, if that can cost no data and no quorum.
Finding budgetFinding(const Workload& workload, const Pod& pod, FindingCode code, std::string cause,
                      std::string wayOn);

}  // namespace snp
