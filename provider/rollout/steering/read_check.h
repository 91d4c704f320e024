#pragma once

#include "kube/cluster.h"
#include "model/settings.h"
#include "rollout/record/rollout_log.h"

namespace snp {

// Takes one reading, with no time set. It may run on any thread.
CheckReading readCheck(Cluster& cluster, const Check& check, const std::string& poolName,
                       const Cancellation& stop);

// What the reply to a Prometheus query says. Each series must be within the check's bounds.
CheckReading judgeQueryReply(const Check& check, const HttpResponse& reply);

}  // namespace snp
