#pragma once

#include "rollout/node_move.h"

// What the engines' calls do for a guard. A request's `to` is the present selector, and its `from` those that
// the state remembers. The record adds any that a killed run could not store.
namespace snp {

// These two write nothing.
Result<Preflight> previewGuard(const Context& context, Cluster& cluster, MoveRequest request);
Result<bool> guardHasWork(Cluster& cluster, MoveRequest request);

// Returns a sentence on what it did, which is empty if no node had to be emptied.
Result<std::string> applyGuard(const Context& context, Cluster& cluster, MoveRequest request);
// Makes it safe for the engine to delete the guarded pool next, or fails. With no `onDelete`, it cannot tell
// whether that pool is to go, so it moves nothing. `force` is not for here.
Result<> emptyGuardedNodes(const Context& context, Cluster& cluster, MoveRequest request,
                           std::optional<OnDelete> onDelete);

// Emptied nodes stay closed, since their pool is about to go. No pod moves.
Result<> releaseGuard(const Context& context, Cluster& cluster, const MoveRequest& request);

}  // namespace snp
