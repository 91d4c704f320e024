#pragma once

#include <string>

#include "rollout/pool_run.h"

namespace snp {

// The one place that says what a failure leads to.

enum class AfterFailure {
  rollBack,  // the pods go back, and the new machines go
  stop,      // every machine stays, for the next run or for a person
};

struct FailedRun {
  bool podsBeganToMove = false;
  bool canGoBack = false;  // all that served before is still there
};

AfterFailure responseTo(const Error& cause, const FailedRun& run, const RolloutSettings& settings);

// Ends a run that cannot go on: reattaches pods, and says where things stand.
Error stop(PoolRun& pools, const Error& cause, const std::string& action);

}  // namespace snp
