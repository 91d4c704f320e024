#pragma once

#include <vector>

#include "model/routing.h"
#include "plan/workload.h"

// What proxies know of a pod. They go by EndpointSlices, which can lag far behind the pod.
namespace snp {

// Whether this pod's withdrawal takes it out of the Service. One that publishes unready pods ignores a
// condition.
bool withdrawalLeaves(const Pod& pod, const Service& service);

// One of these Services whose slices do not list a ready pod yet, or still list a withdrawn one. Null if
// none.
const Service* serviceThatLags(const Snapshot& snapshot, const std::vector<const Service*>& services,
                               const Workload& workload, const Pod& pod);

// The keys of those Services whose slices list the pod as ready.
std::vector<std::string> servicesThatList(const Snapshot& snapshot,
                                          const std::vector<const Service*>& services, const Pod& pod);

// When every proxy is sure to have made its watch again.
Instant proxiesWatchAgainBy(const ServerOutage& outage);
// How long that takes at most, from the end of an outage.
Duration longestProxyLag();

}  // namespace snp
