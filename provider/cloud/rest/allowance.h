#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cloud/cloud.h"

namespace snp::rest {

// Something of which each machine takes a share, such as a quota's cores or a subnet's addresses.
struct Allowance {
  std::string name;  // "quota N2_CPUS"
  int64_t limit = 0;
  int64_t used = 0;
  int64_t perMachine = 0;
  int64_t usedByPredecessors = 0;  // comes free as a new pool takes their place
};

// A finding with that code if it is too small: for the next step, or for the end of a rolling change.
std::optional<Finding> checkAllowance(FindingCode code, const Allowance& allowance, const PoolSpec& spec,
                                      const ExtraCapacity& extra);

}  // namespace snp::rest
