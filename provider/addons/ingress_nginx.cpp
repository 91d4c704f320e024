// ingress-nginx sends straight to pods. It takes in their changes every 3.3 s at most, and its Lua a second
// later.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

constexpr const char* nameLabel = "app.kubernetes.io/name";

void setDelays(const Snapshot& snapshot, Routing& routing) {
  if (controllerWith(snapshot, nameLabel, "ingress-nginx") == nullptr &&
      controllerWith(snapshot, nameLabel, "rke2-ingress-nginx") == nullptr)
    return;
  for (const std::string& service : routing.ingressBackends) routing.trafficDelays[service] = 5s;
}

}  // namespace

AddOn ingressNginx() {
  return {.route = setDelays};
}

}  // namespace snp::addons
