#include "plan/removal/attached_volumes.h"

namespace snp {

std::optional<std::string> whyVolumesRemain(const Snapshot& snapshot, const Names& leaving) {
  Names inUse;
  for (const auto& [key, pod] : snapshot.pods) {
    const bool hasClaims = !pod.claims.empty() || !pod.ephemeralClaims.empty();
    if (!hasClaims || pod.finished() || !leaving.contains(pod.node)) continue;
    for (const auto* claims : {&pod.claims, &pod.ephemeralClaims}) {
      for (const auto& name : *claims) {
        if (const Claim* claim = lookUp(snapshot.claims, pod.ns + "/" + name))
          inUse.insert(pod.node + "/" + claim->volume);
      }
    }
  }
  for (const auto& [name, attachment] : snapshot.attachments) {
    // Nothing on a dead node can unmount, so only the machine's removal frees its volumes.
    if (leaving.contains(attachment.node) && snapshot.nodes.at(attachment.node).ready &&
        !inUse.contains(attachment.node + "/" + attachment.volume)) {
      return fmt::format("volume {} to be detached from node {}", attachment.volume, attachment.node);
    }
  }
  for (const auto& name : leaving) {
    const Node& node = snapshot.nodes.at(name);
    const auto user = inUse.lower_bound(name + "/");
    if (node.ready && !node.volumesAttached.empty() &&
        (user == inUse.end() || !user->starts_with(name + "/"))) {
      return fmt::format("volume {} to be detached from node {}", node.volumesAttached.front(), name);
    }
  }
  return std::nullopt;
}

}  // namespace snp
