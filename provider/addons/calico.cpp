// Calico's controllers only tidy up. Each node's agent programs the network without them.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

std::optional<Role> role(const Pod& pod) {
  const bool isControllers = valueOf(pod.labels, "k8s-app") == "calico-kube-controllers" ||
                             pod.name.starts_with("calico-kube-controllers-");
  return isControllers && (pod.ns == "kube-system" || pod.ns == "calico-system")
             ? std::optional(Role::mayPause)
             : std::nullopt;
}

}  // namespace

AddOn calico() {
  return {.roleOf = role};
}

}  // namespace snp::addons
