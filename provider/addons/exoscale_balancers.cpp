// Exoscale's cloud controller ignores the list of nodes. A balancer sends to each member of its instance pool
// until that fails the health check.
#include <algorithm>

#include "addons/add_on.h"
#include "base/text.h"

namespace snp::addons {
namespace {

constexpr const char* prefix = "service.beta.kubernetes.io/exoscale-loadbalancer-service-healthcheck-";

// With the controller's defaults.
Duration timeToFail(const Service& service) {
  const auto setting = [&](const char* name) {
    return valueOf(service.healthCheck, std::string(prefix) + name);
  };
  const Duration interval = parseDuration(setting("interval")).value_or(10s);
  const Duration timeout = parseDuration(setting("timeout")).value_or(5s);
  return interval * (std::clamp<int64_t>(parseInteger(setting("retries")).value_or(1), 0, 100) + 1) + timeout;
}

void setDelays(const Snapshot& snapshot, Routing& routing) {
  const auto isOfExoscale = [](const auto& entry) {
    return entry.second.providerId.starts_with("exoscale://");
  };
  if (std::ranges::none_of(snapshot.nodes, isOfExoscale)) return;
  routing.balancersHonourExclusion = false;
  for (const auto& [key, service] : snapshot.services) {
    if (service.loadBalancer && service.localTraffic) routing.deregisterDelays[key] = timeToFail(service);
  }
}

}  // namespace

AddOn exoscaleBalancers() {
  return {.route = setDelays};
}

}  // namespace snp::addons
