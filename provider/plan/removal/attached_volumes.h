#pragma once

#include <optional>
#include <string>

#include "model/snapshot.h"

namespace snp {

// A volume that has yet to be detached from one of the nodes, as the object of "waiting for". Those of pods
// that stay to the end do not count.
std::optional<std::string> whyVolumesRemain(const Snapshot& snapshot, const Names& leaving);

}  // namespace snp
