#pragma once

#include "rollout/record/record.h"

namespace snp {

// Format 1 stored no change. This makes one of what its runs left unfinished or held. `record` has the fields
// that both formats share.
void migrateFromFormat1(JsonView stored, Record& record);
// Release 0.1 did not mark the nodes that it was removing, and only its last phase tells.
bool release01WasRemoving(const Record& record);

}  // namespace snp
