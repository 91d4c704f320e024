#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/settings.h"
#include "model/snapshot.h"

namespace snp {

// Whether its key says that it goes once the node has started.
bool namesStartUp(const Taint& taint);
// By its selectors and the node's taints.
bool shouldRunOn(const PodSpec& spec, const Node& node);

// Nodes that are to take the pods of others.
struct Handover {
  const RolloutSettings& settings;
  Names former;                 // the nodes that they replace
  std::vector<Taint> declared;  // the taints that are meant to stay
};

// Whether new nodes have to wait for the DaemonSet's pods. One that was broken before says nothing about
// them.
bool isAwaited(const Snapshot& snapshot, const Controller& daemonSet, const std::vector<const Pod*>& pods,
               const Names& nodes, const Handover& handover);

// What keeps the first of these nodes that is not fit for pods from being so: it is not Ready, a start-up
// taint is still on it, or a DaemonSet's pod is missing or unready.
std::optional<std::string> whyNotFitForPods(const Snapshot& snapshot, const Names& nodes,
                                            const Handover& handover);

// Not Ready yet, or still under a taint that says that something on it is not.
bool isStarting(const Node& node);
// Not Ready, and not for being new.
bool isDown(const Node& node, WallTime now);

bool isControlPlane(const Node& node);
// The nodes that could take pods, now or once they are Ready.
Names workersAmong(const Snapshot& snapshot, const Names& except);

}  // namespace snp
