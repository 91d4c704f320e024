#pragma once

#include "rollout/run.h"

namespace snp {

// A ReplicaSet that gets a detached pod back deletes a pod at once, an unready one if it has any. So this
// takes each ready replacement out of its Services, and waits until traffic has left it. It also works
// after a cancellation. The pods can be reattached whether or not it succeeds.
Result<> withdrawSurplus(Run& run);

}  // namespace snp
