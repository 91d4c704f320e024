#include "rollout/steps/node_events.h"

namespace snp {

std::optional<Event> cordonEvent(const Snapshot& snapshot, const NodePatch& patch) {
  const Node* node = lookUp(snapshot.nodes, patch.name);
  if (node == nullptr || !patch.unschedulable) return std::nullopt;
  const bool closed = *patch.unschedulable;
  return Event{"Node",
               "",
               node->name,
               node->uid,
               closed ? "Cordoned" : "Reopened",
               closed ? "Takes no new pods while a rollout moves them" : "Takes pods again"};
}

}  // namespace snp
