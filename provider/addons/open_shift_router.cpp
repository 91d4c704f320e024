// OpenShift's router reloads every 5 s at most. Any Service may be behind a Route, and those are not read.
#include <algorithm>
#include <ranges>

#include "addons/add_on.h"

namespace snp::addons {
namespace {

void setDelays(const Snapshot& snapshot, Routing& routing) {
  const auto controllers = std::views::values(snapshot.controllers);
  const auto isRouter = [](const Controller& controller) { return controller.ns == "openshift-ingress"; };
  if (std::ranges::none_of(controllers, isRouter)) return;
  for (const auto& [key, service] : snapshot.services) routing.trafficDelays[key] = 6s;
}

}  // namespace

AddOn openShiftRouter() {
  return {.route = setDelays};
}

}  // namespace snp::addons
