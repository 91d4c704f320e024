#pragma once

#include "kube/cluster.h"
#include "plan/moving/actions.h"

namespace snp {

// The answers to an action's dry runs.
struct DryRuns {
  std::optional<DryRunAnswer> patch;
  std::optional<DryRunAnswer> replacement;
  std::optional<EvictionAnswer> eviction;
  std::optional<DryRunAnswer> guard;  // see Evict::onlyIfRefused
};

// Sends one action, after those of its dry runs that have no answer in `dryRuns` yet. It fails as `stale` if
// the look is too old by then. Several run at once, so it does not read the snapshot.
Result<ActionOutcome> send(Cluster& cluster, const Look& look, const Action& action, DryRuns& dryRuns);

}  // namespace snp
