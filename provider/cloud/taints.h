#pragma once

#include <vector>

#include "model/labels.h"
#include "net/json_view.h"

namespace snp {

enum class EffectSpelling {
  kubernetes,  // NoSchedule
  upperCase,   // NO_SCHEDULE
};

// Of a list of objects with a key, a value and an effect in any spelling. Sorted.
std::vector<Taint> taintsIn(JsonView list);
// The reverse. Null for no taint.
Json listOf(const std::vector<Taint>& taints, EffectSpelling spelling = EffectSpelling::kubernetes);

}  // namespace snp
