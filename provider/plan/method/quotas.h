#pragma once

#include "model/finding.h"
#include "plan/workload.h"

namespace snp {

// Whether the quota has no room for `extra` more pods like this one. At 0, it would not admit the pod again.
bool lacksRoom(const Quota& quota, const Pod& pod, int extra);

// The first that does, if any. Scoped quotas are passed over.
const Quota* exhaustedQuota(const Snapshot& snapshot, const Pod& pod, int extra);

// For a quota that lacks room even with no extra pod.
Finding overQuotaFinding(const Workload& workload, const Consent& consent, const Quota& quota);

}  // namespace snp
