#pragma once

#include "base/time.h"
#include "net/json_view.h"

namespace snp::decode {

// How long the pod's preStop hooks are sure to keep all of its servers running. A hook that does not begin
// with a plain sleep counts as none.
Duration preStopSleep(JsonView podSpec);

}  // namespace snp::decode
