#pragma once

#include "plan/workload.h"

// Tells a folder that holds data from a cache, a socket or a node's own files. Nothing declares which it is,
// so this goes by paths, names and ports. docs/removal.md states the rules.
namespace snp {

// The first of the spec's hostPath folders that holds data, or null. These outlive a pod.
const Folder* dataOnHostOf(const Workload& workload, const PodSpec& spec, bool hasClaims);
// The same among all of a running pod's folders.
const Folder* dataFolderOf(const Workload& workload, const Pod& pod);

// "its volume data, at /var/lib/mysql,"
std::string describeFolder(const Folder& folder);

}  // namespace snp
