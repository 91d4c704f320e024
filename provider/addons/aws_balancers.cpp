// An AWS network load balancer has been reported to take up to 5 minutes to add a target, and to drop one.
#include <algorithm>

#include "addons/add_on.h"

namespace snp::addons {
namespace {

// A network load balancer is NAME.elb.REGION.amazonaws.com. The others have the region first.
bool isNetworkBalancer(const std::string& address) {
  const size_t elb = address.find(".elb.");
  return elb != std::string::npos && elb == address.find('.') &&
         address.find(".amazonaws.com") != std::string::npos;
}

void setDelays(const Snapshot& snapshot, Routing& routing) {
  for (const auto& [key, service] : snapshot.services) {
    if (std::ranges::any_of(service.addresses, isNetworkBalancer)) routing.deregisterDelays[key] = 5min;
  }
}

}  // namespace

AddOn awsBalancers() {
  return {.route = setDelays};
}

}  // namespace snp::addons
