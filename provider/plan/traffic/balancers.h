#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "model/keys.h"
#include "model/snapshot.h"

namespace snp {

// One port of a balancer that we can ask, in terms of nodes.
struct BalancerPort {
  std::string name;
  std::string address;
  std::vector<int> nodePorts;
  Duration detection = 0s;
  Names members;  // empty if it is bound to another pool
  Names healthy;
  bool isCurrent = true;  // the cloud has told us `healthy` recently

  bool carries(const Service& service) const {
    return std::ranges::find_first_of(nodePorts, service.nodePorts) != nodePorts.end();
  }
  bool operator==(const BalancerPort&) const = default;
};

// Whether the node has the label that takes it out of external load balancers.
inline bool isExcluded(const Node& node) {
  return node.labels.contains(keys::excludeFromBalancers);
}

}  // namespace snp
