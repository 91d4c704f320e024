#pragma once

#include <vector>

#include "plan/moving/mover.h"
#include "plan/removal/daemon_stopper.h"
#include "rollout/drain/sender.h"
#include "rollout/drain/shortfalls.h"
#include "rollout/run.h"

namespace snp {

// Carries out a step's actions side by side, and tells the mover what came of each.
class Executor {
 public:
  Executor(Run& run, Mover& mover, DaemonStopper& daemons, Shortfalls& shortfalls)
      : run_(run), mover_(mover), daemons_(daemons), shortfalls_(shortfalls) {}

  // An action whose look has gone stale is dropped, and the next step decides again. After an error no
  // further action starts.
  Result<> execute(const Look& look, const std::vector<Action>& actions);

 private:
  struct Attempt;

  // What the next try of an action goes on from.
  struct Dropped {
    // Without these, a dry run that takes longer than a look lasts would keep its write back for ever.
    std::optional<DryRuns> dryRuns;
    Instant at;
    std::optional<Instant> failingSince;  // the server has failed each try since then
  };

  Result<> noteOutcome(Attempt& attempt);

  Run& run_;
  Mover& mover_;
  DaemonStopper& daemons_;
  Shortfalls& shortfalls_;
  Table<Dropped> dropped_;  // by the action's description
};

}  // namespace snp
