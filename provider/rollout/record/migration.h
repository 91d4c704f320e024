#pragma once

#include "rollout/record/record.h"

namespace snp {

// Format 1 stored no change. This makes one of what its runs left unfinished or held. `record` has the fields
// that both formats share.
void migrateFromFormat1(JsonView stored, Record& record);

}  // namespace snp
