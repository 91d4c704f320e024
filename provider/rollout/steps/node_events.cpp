#include "rollout/steps/node_events.h"

namespace snp {

Result<> patchAndAnnounce(Cluster& cluster, const NodePatch& patch) {
  SNP_TRY(cluster.patchNode(patch));
  if (!patch.unschedulable) return {};
  if (const Node* node = lookUp(cluster.snapshot().nodes, patch.name)) {
    const bool closed = *patch.unschedulable;
    cluster.announce({"Node", "", node->name, node->uid, closed ? "Cordoned" : "Reopened",
                      closed ? "Takes no new pods while a rollout moves them" : "Takes pods again"});
  }
  return {};
}

}  // namespace snp
