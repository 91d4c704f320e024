#pragma once

#include "plan/timers.h"

namespace snp {

inline constexpr Duration retryAfterRefusal = 5s;
// A budget's status follows its pods within this time, and so does a quota's.
inline constexpr Duration statusLag = 3s;

// What a mover keeps the time of.
enum class MoveCondition {
  // Of the whole drain.
  nodesMarked,
  heldByOtherRollout,
  // Of a workload.
  updateRuns,
  canaryRuns,
  updateUnchanged,
  surgeAwaitsRoom,
  surgeImpossible,
  noNodeHasRoom,
  harmNotAccepted,
  earlierOrdinalUnready,
  movedByOtherRollout,
  groupIsShort,
  replacementRefused,
  replacementAwaited,
  replacementHeldBySpread,
  replacementMissing,
  replacementKeptOut,
  memberAwaited,
  proxiesLag,
  endpointsLag,
  podsReturn,
  ownerAwaited,
  podStranded,
  // Of a pod.
  nodeLeavesBalancers,
  podBlocked,
  podLapsed,
  podRunsToItsEnd,
  podWithdrawn,
  podStops,
  podUnscheduled,
  evictionRefused,
  budgetAllowsNone,
  replacementOverQuota,
};

using MoveTimers = Timers<MoveCondition>;

}  // namespace snp
