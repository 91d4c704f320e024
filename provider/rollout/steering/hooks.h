#pragma once

#include "rollout/run.h"

namespace snp {

// Each runs its hook for those of the nodes that have not had it, one after the other, and notes that on the
// node. A failure stops the run. None runs while a run goes back.
Result<> runBeforeNode(Run& run, const Names& nodes);
Result<> runAfterNode(Run& run, const Names& nodes);

}  // namespace snp
