#pragma once

#include "rollout/drain/drainer.h"

namespace snp {

// Empties and soaks the drain's nodes by `rollout.steps`, all but those that go last. A Drainer for all of
// them does the rest.
Result<> emptyFirstSteps(Run& run, Drain drain, const DrainUpdate& update);

// For nodes whose machines are not ours to remove: cordons, moves and verifies, last from fresh lists.
Result<> emptyNodes(Run& run, Drain drain, const DrainUpdate& update);

}  // namespace snp
