#include "plan/moving/drain.h"

#include <algorithm>

namespace snp {

bool BalancerPort::carries(const Service& service) const {
  return std::ranges::find_first_of(nodePorts, service.nodePorts) != nodePorts.end();
}

}  // namespace snp
