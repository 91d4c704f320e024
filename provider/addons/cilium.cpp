// Cilium resets a connection whose backend has left its map. A terminating pod stays in that map, and one
// that no slice lists does not. An unready one does since pull request 42170.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

const Version keepsUnreadySince{1, 18, 5};

std::optional<Version> versionOf(const std::string& image) {
  const std::string name = image.substr(0, image.find('@'));
  return Version::parse(name.substr(name.rfind(':') + 1));
}

void setDataPlane(const Snapshot& snapshot, Routing& routing) {
  const Controller* agent = controllerWith(snapshot, "k8s-app", "cilium");
  if (agent == nullptr) return;
  const auto version = versionOf(agent->image);
  routing.dataPlane = {.name = version ? "Cilium " + version->text() : "Cilium of an unknown version",
                       .keepsUnready = version && !version->olderThan(keepsUnreadySince),
                       .keepsUnlisted = false,
                       .upgrade = "Upgrade Cilium to " + keepsUnreadySince.text() + " or later."};
}

// The agents go on routing without it.
std::optional<Role> role(const Pod& pod) {
  return valueOf(pod.labels, "io.cilium/app") == "operator" ? std::optional(Role::mayPause) : std::nullopt;
}

}  // namespace

AddOn cilium() {
  return {.route = setDataPlane, .roleOf = role};
}

}  // namespace snp::addons
