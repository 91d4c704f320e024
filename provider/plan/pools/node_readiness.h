#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace snp {

// Whether its key says that it goes once the node has started.
bool namesStartUp(const Taint& taint);
// By its selectors and the node's taints.
bool shouldRunOn(const PodSpec& spec, const Node& node);

// What keeps the first of these nodes that is not fit for pods from being so: it is not Ready, a start-up
// taint is still on it, or a DaemonSet's pod is missing or unready. `declared` taints are meant to stay.
std::optional<std::string> whyNotFitForPods(const Snapshot& snapshot, const Names& nodes,
                                            const std::vector<Taint>& declared);

// Not Ready yet, or still under a taint that says that something on it is not.
bool isStarting(const Node& node);
// Not Ready, and not for being new.
bool isDown(const Node& node, WallTime now);

// The nodes that could take pods, now or once they are Ready.
Names workersAmong(const Snapshot& snapshot, const Names& except);

}  // namespace snp
