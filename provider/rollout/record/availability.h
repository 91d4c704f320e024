#pragma once

#include "rollout/record/record.h"

namespace snp {

// The record's Available, corrected by what the pool's nodes show. A guard's or a move's stays as it is.
Condition availabilityOf(const Record& record, const Snapshot& snapshot, WallTime now);

// Whether no run has ever finished this pool.
bool neverCameUp(const Record& record);

}  // namespace snp
