#pragma once

#include <string>
#include <vector>

#include "plan/moving/move_timers.h"
#include "plan/moving/workload_status.h"

// What hard topology spread needs of a drain.
namespace snp {

// One of its pods that stays Pending for it, or null.
const Pod* podHeldBackBySpread(const Workload& workload);

// A cordoned node still counts as a domain with few pods, which can keep a replacement Pending. Returns, by
// node, the topology labels to hide so that the scheduler leaves such nodes out. Only the Pending pods of
// `awaiting` count: the workloads that wait for the replacement of a pod that we moved.
Table<Labels> labelsToHide(const DrainView& view, const std::vector<const Workload*>& awaiting,
                           MoveTimers& timers);

// Old pods count while their replacements are placed, so a moved workload can end up more skewed than its
// rule allows. Returns a pod on a new node of the fullest domain, or null.
const Pod* podToRebalance(const DrainView& view, const Workload& workload);

}  // namespace snp
