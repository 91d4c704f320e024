#pragma once

#include <optional>
#include <string>

#include "rollout/pool_lifecycle.h"
#include "rollout/record/record.h"

// What the record says of a rollout between two runs.
namespace snp {

// SteeredChange::id of a rollout to this spec.
std::string changeIdOf(const PoolSpec& spec);

// Why a run of this request would leave the rollout held, in whole sentences. None if it has work to do.
std::optional<std::string> whyStillHeld(const Record& record, const PoolRequest& request, WallTime now);

// Whether the request takes an unfinished rollout back, by asking for what was applied before it.
bool isReturn(const Record& record, const PoolRequest& request, bool unfinished);

}  // namespace snp
