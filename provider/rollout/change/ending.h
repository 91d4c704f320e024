#pragma once

#include <string>

#include "rollout/run.h"

// The one place that ends a run, of a pool, a guard or a move, and that says what a failure leads to.
namespace snp {

struct FailedRun {
  bool podsBeganToMove = false;
  bool canGoBack = false;  // all that served before is still there
};

bool rollsBack(const Error& cause, const FailedRun& run, const RolloutSettings& settings);

// What differs between the rollout of a pool and a move between nodes.
class Rollout {
 public:
  virtual ~Rollout() = default;

  // Takes it to its end, and ends the record. Returns a sentence on what it did.
  virtual Result<std::string> advance() = 0;
  // Leaves things so that they can stay for days. Fails if this kind of run cannot end as held.
  virtual Result<> prepareHold(const Error& cause) = 0;
  virtual FailedRun standing() const = 0;
  // The error's message, which `nextStep` ends.
  virtual std::string describeRollback(const std::string& reason, const std::string& nextStep) const = 0;
  // Ends the record with that message, if it succeeds.
  virtual Result<> rollBack(const std::string& message) = 0;
  // Keeps every machine, gives pods back, and says where things stand.
  virtual Error stop(const Error& cause, bool inRollback) = 0;
};

// Finishes, holds, rolls back or stops, and tells `rollout.notify` which. A hold is a success.
Result<std::string> runToItsEnd(Run& run, Rollout& rollout);

}  // namespace snp
