#pragma once

#include <initializer_list>

#include "base/clock.h"

namespace snp {

// From now on, each of these signals only requests the returned stop. A closed pipe ends nothing either.
const Cancellation& stopOnSignals(std::initializer_list<int> signals);

}  // namespace snp
