#pragma once

#include <optional>
#include <string>

#include "plan/moving/workload_status.h"

// Nodes carry the baselines of our earlier runs and batches, and those of other rollouts, which may have a
// pod on the move.
namespace snp {

std::optional<Baseline> ourStoredBaseline(const DrainView& view, const std::string& workloadUid);
std::optional<Baseline> baselineOfOtherRollouts(const DrainView& view, const std::string& workloadUid);

// Makes `into` as demanding as the stricter of the two.
void merge(Baseline& into, const Baseline& other);

}  // namespace snp
