#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace snp {

// What keeps the first of these nodes that is not fit for pods from being so: it is not Ready, a start-up
// taint is still on it, or a DaemonSet's pod is missing or unready. `declared` taints are meant to stay.
std::optional<std::string> whyNotFitForPods(const Snapshot& snapshot, const Names& nodes,
                                            const std::vector<Taint>& declared);

// The nodes that could take pods, now or once they are Ready.
Names workersAmong(const Snapshot& snapshot, const Names& except);

}  // namespace snp
